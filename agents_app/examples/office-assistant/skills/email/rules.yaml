preload: true
strict: true
phases:
  - name: 询问
    collect:
      type: object
      properties:
        to: {type: string, description: 收件地址, pattern: '^[^@\s]+@[^@\s]+$'}
        topic: {type: string, description: 要说的事}
      required: [to, topic]
  - name: 起草
    collect:
      type: object
      properties:
        to: {type: string, description: 收件地址}
        subject: {type: string, description: 主题}
        body: {type: string, description: 正文}
      required: [to, subject, body]
    confirm: true
  - name: 发送
    tools: [deliver_email]
