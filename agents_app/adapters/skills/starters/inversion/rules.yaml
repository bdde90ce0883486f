preload: true
strict: true
phases:
  - name: interview
    collect:
      type: object
      properties:
        goal: {type: string, description: What the project is to achieve.}
        audience: {type: string, description: Who it is for.}
        deadline: {type: string, description: When it must be done.}
      required: [goal, audience, deadline]
  - name: plan
