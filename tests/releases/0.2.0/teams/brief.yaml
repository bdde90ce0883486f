format: 1
name: Brief
root: brief
model: openai/kept-plain
state:
  plan:
    topics: [tea, rice]
agents:
  - name: brief
    kind: sequential
    description: The brief.
    sub_agents: [each, polish]
  - name: each
    kind: for_each
    description: The each.
    sub_agents: [reader]
    output_key: findings
    items: plan.topics
  - name: reader
    mode: single_turn
    description: The reader.
    instruction: Read about {item}.
  - name: polish
    kind: loop
    description: The polish.
    sub_agents: [writer]
    max_iterations: 2
    until:
      key: draft
      equals: Noted
    result: draft
  - name: writer
    mode: single_turn
    description: The writer.
    output_key: draft
