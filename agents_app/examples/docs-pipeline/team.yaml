format: 1
name: Documentation pipeline
description: >-
  Documents a function in three steps, each with one skill: a tool wrapper, a generator and a reviewer.
  You approve between the steps. An example.
root: pipeline
model: scripted/docs-pipeline
agents:
  - name: pipeline
    title: Pipeline
    kind: sequential
    description: Takes a Python function to a reviewed reference page.
    sub_agents: [annotator, writer, reviewer]
  - name: annotator
    title: Annotator
    description: Adds a docstring in the house style.
    instruction: Load your skill, then answer with the person's latest function and its new docstring.
    skills: [docstring-style]
    output_key: annotated
  - name: writer
    title: Writer
    description: Turns the annotated code into a reference page.
    instruction: |
      Following your skill, write the reference page for this code:

      {annotated}
    skills: [api-reference]
    include_contents: none
    require_confirmation: true
    output_key: page
  - name: reviewer
    title: Reviewer
    description: Checks the page against the code, and scores it.
    instruction: |
      Following your skill, review the page that you are given against this code:

      {annotated}
    skills: [docs-review]
    include_contents: none
    require_confirmation: true
    output_key: review
