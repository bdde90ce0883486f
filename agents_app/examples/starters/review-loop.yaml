format: 1
name: Review loop
description: A writer revises its draft until a critic passes it, for three rounds at most.
root: review_loop
agents:
  - name: review_loop
    kind: loop
    sub_agents: [writer, critic]
    max_iterations: 3
    until: {key: review.verdict, equals: pass}
    result: temp:draft
  - name: writer
    mode: single_turn
    description: Writes the text, and revises it.
    instruction: |
      Write the text that the person asks for. Reply with the whole text, and nothing around it.
      If you are sent a critic's note, rewrite your last draft to meet it.

      The person asked: {session.message}

      Your last draft, if there is one: {temp:draft?}
    output_key: temp:draft
  - name: critic
    mode: single_turn
    description: Judges each draft.
    instruction: |
      You are sent a draft. Judge whether it is clear, correct and what the person asked for.
      If it is, reply like this: {"note": "It is good.", "verdict": "pass"}
      If it is not, put its worst fault and the cure in the note, and give the verdict "revise".

      The person asked: {session.message}
    output_schema:
      type: object
      properties:
        note: {type: string}
        verdict: {type: string, enum: [pass, revise]}
      required: [note, verdict]
    output_key: review
