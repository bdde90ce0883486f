# What scripted/docs-pipeline answers. Each agent follows the first of its rules that applies.
tour:
  - &request 'Document this: def speed(metres, seconds): return metres / seconds'
  - true
  - true
agents:
  pipeline:
    suggestions: &suggestions [*request]
    rules: []

  annotator:
    suggestions: *suggestions
    rules:
      - hear: 'def speed\(metres, seconds\)'
        call: load_skill
        arguments: {skill_name: docstring-style}
      - after: load_skill
        call: load_skill_resource
        arguments: {skill_name: docstring-style, file_path: references/style.md}
      - after: load_skill_resource
        say: |
          ```python
          def speed(metres, seconds):
              """Return the average speed in metres per second.

              Args:
                  metres: The distance covered, in metres.
                  seconds: The time that it took, in seconds.

              Raises:
                  ZeroDivisionError: If no time has passed.
              """
              return metres / seconds
          ```

  writer:
    rules:
      - hear: '^```python def speed'
        sees: already loaded
        <<: &template
          call: load_skill_resource
          arguments: {skill_name: api-reference, file_path: assets/page.md}
      # For a team whose version of the skill is not preloaded.
      - hear: '^```python def speed'
        call: load_skill
        arguments: {skill_name: api-reference}
      - after: load_skill
        <<: *template
      - after: load_skill_resource
        say: |
          # speed
          Gives the average speed over a distance.

          ## Parameters
          | Name | Meaning |
          |---|---|
          | `metres` | The distance covered, in metres |
          | `seconds` | The time that it took, in seconds |

          ## Returns
          The speed in metres per second.

          ## Example
          `speed(100, 8)` gives `12.5`.

  reviewer:
    rules:
      - hear: '^# speed'
        sees: already loaded
        <<: &checklist
          call: load_skill_resource
          arguments: {skill_name: docs-review, file_path: references/checklist.md}
      # For a team whose version of the skill is not preloaded.
      - hear: '^# speed'
        call: load_skill
        arguments: {skill_name: docs-review}
      - after: load_skill
        <<: *checklist
      - after: load_skill_resource
        say: |
          {
            "verdicts": [
              {"item": "Parameters", "verdict": "pass"},
              {"item": "Example", "verdict": "pass"},
              {"item": "Errors", "verdict": "fail"}
            ],
            "findings": [
              {"severity": "warning", "finding": "Say that seconds=0 raises ZeroDivisionError."}
            ],
            "score": 8
          }
