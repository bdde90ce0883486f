format: 1
name: Writer and critic
description: >-
  A writer drafts and a critic sends it back, until the critic is content or three rounds have passed.
  The order is fixed by a loop, so no model spends a call on deciding who is next.
root: revision
model: scripted/writer-and-critic
agents:
  - name: revision
    title: Revision
    kind: loop
    max_iterations: 3
    sub_agents: [writer, critic]
    result: temp:draft
  - name: writer
    title: Writer
    description: Writes the text, and revises it.
    instruction: |
      Write the short text that the person asks for, and nothing around it.
      If the critic has left a note, rewrite your last draft to meet it.

      The critic's note: {temp:note?}
    output_key: temp:draft
  - name: critic
    title: Critic
    description: Judges each draft.
    instruction: |
      Judge whether this draft is concrete, brief and what the person asked for.
      If it is not, name its worst fault and the cure, in two sentences at most.
      If it is, say so in a few words and call exit_loop.

      The draft: {temp:draft}
    tools: [exit_loop]
    output_key: temp:note
