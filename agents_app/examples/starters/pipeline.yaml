format: 1
name: Pipeline
description: Three agents work in order, each on the answer of the one before.
root: pipeline
agents:
  - name: pipeline
    kind: sequential
    sub_agents: [outliner, writer, editor]
  - name: outliner
    mode: single_turn
    description: Plans the text.
    instruction: |
      Plan the text that the message asks for. Do not write it yet.
      Reply with three to five short points, one on each line.
  - name: writer
    mode: single_turn
    description: Writes the text from the outline.
    instruction: |
      You are sent an outline. Write the text from it, in whole sentences. Reply with the text alone.

      The person asked: {session.message}
  - name: editor
    mode: single_turn
    description: Corrects and tightens the text.
    instruction: |
      You are sent a text. Correct its mistakes and cut what it repeats, but keep its meaning and its language.
      Reply with the whole corrected text, and no comment on it.
