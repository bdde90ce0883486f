preload: true
strict: true
phases:
  - name: outline
  - name: draft
    # Named like the arguments of send_email, so that the approval binds them.
    collect:
      type: object
      properties:
        to: {type: string, description: The address that it goes to.}
        subject: {type: string}
        body: {type: string, description: The full text.}
      required: [to, subject, body]
    confirm: true
  - name: send
    tools: [send_email]
