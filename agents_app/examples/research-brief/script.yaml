# What scripted/research-brief answers. Each agent follows the first of its rules that applies.
tour:
  - &pumps Write a brief on heat pumps for an old house.
  - &bees Write a brief on keeping bees in a city.
agents:
  brief:
    suggestions: &suggestions [*pumps, *bees]
    rules: []

  planner:
    rules:
      - hear: '\bheat pumps?\b'
        say: '{"topics": ["How a heat pump works", "Heat pumps in cold weather", "Radiators and insulation", "Running costs"]}'
      - hear: '\bbee(s|keeping)\b'
        say: '{"topics": ["Forage in a city", "Neighbours and local rules", "The work in a year"]}'
      # With no topics there are no findings, and the writer says that the request is not in the script.
      - say: '{"topics": []}'

  researcher:
    rules:
      - hear: '^How a heat pump works'
        say: A heat pump moves heat instead of making it, so it gives about three units of heat for one of electricity.
      - hear: '^Heat pumps in cold weather'
        say: It still works well below freezing, but its efficiency falls as the air gets colder.
      - hear: '^Radiators and insulation'
        say: It is most efficient with warm water, not hot. A draughty house may need insulation or larger radiators.
      - hear: '^Running costs'
        say: It is cheaper to run than a gas boiler where electricity costs less than about three times as much as gas.
      - hear: '^Forage in a city'
        say: Gardens and street trees flower for a long season, but many hives in one district compete with wild bees.
      - hear: '^Neighbours and local rules'
        say: Many places require hives to be registered. A tall screen makes the bees fly above the neighbours' heads.
      - hear: '^The work in a year'
        say: A hive needs a weekly look in the swarming season, treatment for varroa mites, and enough food for winter.

  writer:
    suggestions: *suggestions
    rules:
      - sees: '(?s)write_file.*findings: .*moves heat'
        hear: '"revise"'
        call: write_file
        arguments:
          name: brief.md
          text: &revised |
            **A heat pump can suit an old house, if you first check its insulation and your energy prices.**

            - It moves heat instead of making it, and gives about three units of heat for one of electricity.
            - It works well below freezing, though less efficiently.
            - It does best with warm water, so you may need insulation or larger radiators.
            - It is cheaper to run than gas where electricity costs less than about three times as much.
      - sees: '(?s)write_file.*findings: .*moves heat'
        call: write_file
        arguments:
          name: brief.md
          text: &first Heat pumps move heat instead of making it, and work below freezing. They always save money.
      - sees: '(?s)write_file.*findings: .*street trees'
        call: write_file
        arguments:
          name: brief.md
          text: &city |
            **You can keep bees in a city, if the district has forage to spare and you have time each week.**

            - Gardens and street trees flower for a long season, but many hives compete with wild bees.
            - You may have to register the hive, and a tall screen keeps the bees above your neighbours.
            - Expect a weekly look in the swarming season, treatment for varroa mites, and feeding for winter.
      - after: write_file
        say: '{write_file.given.text}'

      # For a copy of the team whose writer saves no file.
      - {sees: 'findings: .*moves heat', hear: '"revise"', say: *revised}
      - {sees: 'findings: .*moves heat', say: *first}
      - {sees: 'findings: .*street trees', say: *city}

  critic:
    rules:
      - hear: 'always save money'
        say: '{"note": "No finding says that they always save money. Give the condition, add the radiators, and begin with the conclusion.", "verdict": "revise"}'
      - hear: '^\*\*'
        say: '{"note": "It begins with its conclusion and keeps to the findings.", "verdict": "pass"}'
      - say: '{"note": "There are no findings to hold it against.", "verdict": "pass"}'
