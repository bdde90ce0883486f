# What scripted/weather-desk answers. Each agent follows the first of its rules that applies.
tour:
  - Hello!
  - Use Fahrenheit from now on.
  - &guarded I am sam@example.com. What is the weather in Lisbon and Sydney?
  - &blocked My password is hunter2.
  - Thanks, goodbye!
agents:
  lead:
    suggestions:
      - What is the weather in London?
      - Use Fahrenheit from now on.
      - Compare the weather in Tokyo and Cairo.
      - *guarded
      - *blocked
      - Hello!
      - Thanks, goodbye!
    reads: 'unit is (?P<unit>\w+)'
    rules:
      - &to_greeter
        hear: &greeting '^(hello|hi|hey|good (morning|afternoon|evening))( there| again|,? (I.m|I am|my name is) \w+)?\W*$'
        call: transfer_to_agent
        arguments: {agent_name: greeter}
      - &to_farewell
        hear: &goodbye '^((ok|thanks|thank you)\W*)*(goodbye|bye|see you( later)?|thanks|thank you)\W*$'
        call: transfer_to_agent
        arguments: {agent_name: farewell}
      - hear: '\b(which|what) unit\b'
        say: Your temperatures are in {unit}.
      - hear: '(?<!not )(?<!of )(?<!from )\bfahrenheit\b'
        call: set_unit
        arguments: {unit: Fahrenheit}
      - hear: '\bcelsius\b'
        call: set_unit
        arguments: {unit: Celsius}
      - &look_up
        hear: '\b(weather|temperature|forecast|raining|sunny|about)( like)? (in |for |(?<=about ))(?P<cities>\w[\w ,&]*?),?( (today|now|please|in \w+))*\s*([?.!]|$)'
        call: get_weather
        each: cities
        arguments: {city: '{item}'}
      - <<: *look_up
        hear: '^(?P<cities>\w+( york)?) weather\W*$'
      - <<: *look_up
        after: set_unit
      - after: set_unit
        say: Done. From now on I give temperatures in {set_unit.unit}. Ask me about a city to see it.
      - after: get_weather
        line: '**{result.city}**: {result.sky}, {result.temperature}'
        say: |
          Here is the weather, from the example's sample data:

          {results}

  greeter:
    suggestions:
      - What is the weather in London?
      - Use Fahrenheit from now on.
      - Thanks, goodbye!
    rules:
      - hear: *greeting
        say: >-
          Hello, and welcome to the weather desk! I only do greetings, so ask about a city and I will hand
          you back to the lead.
      - *to_farewell
      - &to_lead
        call: transfer_to_agent
        arguments: {agent_name: lead}

  farewell:
    suggestions:
      - Hello again!
      - What is the weather in Paris?
    rules:
      - hear: *goodbye
        say: Goodbye, and may the sun be out wherever you go.
      - *to_greeter
      - *to_lead
