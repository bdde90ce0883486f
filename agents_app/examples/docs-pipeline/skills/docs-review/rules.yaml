preload: true
strict: true
output:
  checklist: references/checklist.md
  schema:
    type: object
    properties:
      verdicts:
        type: array
        items:
          type: object
          properties:
            item: {type: string}
            verdict: {type: string, enum: [pass, fail, n/a]}
          required: [item, verdict]
      findings:
        type: array
        items:
          type: object
          properties:
            severity: {type: string, enum: [error, warning, info]}
            finding: {type: string}
          required: [severity, finding]
      score: {type: integer, minimum: 0, maximum: 10}
    required: [verdicts, findings, score]
