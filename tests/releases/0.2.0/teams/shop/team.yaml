format: 1
name: Shop
description: The next version.
root: clerk
model: openai/kept-clerk
timezone: Europe/Oslo
agents:
  - name: clerk
    description: The clerk.
    tools: [orders, write_file]
    skills: [policies]
    output_key: user:answer
tools:
  - name: orders
    parameters:
      type: object
      properties:
        customer:
          type: string
      required: [customer]
    bind:
      customer: '{session.user}'
    read_only: true
    kind: fixed
    result: orders result
