format: 1
name: Research brief
description: >-
  A planner splits your question into topics, and a researcher works on each, several at a time.
  A writer then revises the brief until a critic passes it, and saves it as a file.
root: brief
model: scripted/research-brief
agents:
  - name: brief
    title: Brief
    kind: sequential
    sub_agents: [planner, each_topic, polish]
  - name: planner
    title: Planner
    mode: single_turn
    description: Splits a question into topics.
    instruction: |
      Split the request into three to five topics that can be researched apart. Do not answer it.
      Give each topic as a short phrase that makes sense alone.
    output_schema:
      type: object
      properties:
        topics: {type: array, items: {type: string}, maxItems: 8}
      required: [topics]
    output_key: plan
  - name: each_topic
    title: Each topic
    kind: for_each
    description: Researches every topic.
    items: plan.topics
    concurrency: 3
    sub_agents: [researcher]
    output_key: findings
  - name: researcher
    title: Researcher
    mode: single_turn
    description: Says what is known about one topic.
    instruction: |
      Say what you know about this one topic, in three sentences at most: {item}
      You cannot look anything up, so give no sources, and say so where you are unsure.

      It is for a brief on this request: {session.message}
  - name: polish
    title: Polish
    kind: loop
    description: Writes the brief until it passes.
    sub_agents: [writer, critic]
    max_iterations: 3
    until: {key: review.verdict, equals: pass}
    result: temp:draft
  - name: writer
    title: Writer
    mode: single_turn
    description: Writes the brief, and revises it.
    instruction: |
      Write a brief of at most 150 words from the findings alone. Begin with the conclusion.
      If you are sent a critic's note, rewrite your last draft to meet it.
      Save the brief as brief.md with write_file, and then reply with the brief alone.

      The request: {session.message}

      The findings: {findings}

      Your last draft, if there is one: {temp:draft?}
    tools: [write_file]
    output_key: temp:draft
  - name: critic
    title: Critic
    mode: single_turn
    description: Judges each draft against the findings.
    instruction: |
      You are sent a brief. It must begin with its conclusion, use every finding, and claim nothing else.
      If it does, give the verdict "pass". If not, give "revise", with its worst fault and the cure in the note.

      The findings: {findings}
    output_schema:
      type: object
      properties:
        note: {type: string}
        verdict: {type: string, enum: [pass, revise]}
      required: [note, verdict]
    output_key: review
