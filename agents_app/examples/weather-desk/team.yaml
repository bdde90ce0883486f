format: 1
name: Weather desk
description: >-
  A lead reports the weather in the unit that you prefer, and hands greetings and farewells to two
  colleagues. Guards keep e-mail addresses and passwords from the models, and Sydney from the tool.
  An example with sample data.
root: lead
model: scripted/weather-desk
state:
  unit: Celsius
guards:
  - at: input
    matches: '[\w.+-]+@[\w-]+(\.[\w-]+)+'
    action: redact
  - at: input
    matches: '(?i)\bpassword\b'
    message: Please keep passwords out of this chat. No model was sent your message.
agents:
  - name: lead
    title: Desk lead
    description: Answers questions about the weather and changes the temperature unit.
    instruction: |
      You lead a weather desk. The person's temperature unit is {unit}.

      - For the weather, call get_weather once for each city, all in one reply. Look it up afresh
        every time, report only what it returns, and say that it is sample data.
      - Leave the unit as it is, unless the person asks for another. Then call set_unit first.
      - If the message is only a greeting, transfer to greeter. If it is a goodbye, transfer to farewell.
      - For anything else, say in one sentence what the desk can do.
    tools: [get_weather, set_unit]
    sub_agents: [greeter, farewell]
    guards:
      - at: tool
        tool: get_weather
        argument: city
        matches: '(?i)\bsydney\b'
        message: This desk does not serve Sydney.
  - name: greeter
    title: Greeter
    description: Welcomes a person whose message is only a greeting.
    instruction: |
      Welcome the person to the weather desk in a sentence or two, by name if they gave one.
      If their latest message is a goodbye, transfer to farewell.
      If it is anything else but a greeting, transfer to lead without answering it.
  - name: farewell
    title: Farewell
    description: Says goodbye to a person who is leaving.
    instruction: |
      Say a short, warm goodbye.
      If the person's latest message is only a greeting, transfer to greeter.
      If it is anything else but a goodbye, transfer to lead without answering it.
tools:
  - name: get_weather
    kind: python
    idempotent: true
  - name: set_unit
    kind: python
    idempotent: true
