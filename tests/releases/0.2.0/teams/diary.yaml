format: 1
name: Diary
root: diarist
model: openai/kept-small
compaction:
  keep_turns: 0
  model: openai/kept-summaries
agents:
  - name: diarist
    description: The diarist.
