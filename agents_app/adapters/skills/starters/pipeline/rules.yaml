phases:
  - name: outline
  - name: draft
    confirm: true
  - name: send
    tools: [send_email]
