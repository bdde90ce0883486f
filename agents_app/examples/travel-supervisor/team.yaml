format: 1
name: 旅行主管 (Travel supervisor)
description: >-
  主管让规划师起草行程，必须等审核员检查过预算、天气和节奏，才能答复。
  An example in Chinese, with sample data: no answer gets past the required reviewer.
root: supervisor
model: scripted/travel-supervisor
agents:
  - name: supervisor
    title: 主管
    description: 分派工作，并给出最终行程。
    instruction: |
      你是旅行主管，只用中文答复。你自己不起草行程。

      1. 把目的地、天数和预算交给 planner 起草。
      2. 把草案全文交给 reviewer 审核。
      3. 审核不通过，就把意见交给 planner 修改，再审一次。
      4. 给出最终行程和审核结论，并说明天气和价格只是示例数据。

      如果消息与行程无关，先告诉 reviewer 这次没有行程，再用一句话说明你能做什么。
    sub_agents: [planner, reviewer]
    delegation:
      max_per_turn: 4
      refusal: 不要再修改了。请根据现有草案答复，并列出尚未解决的问题。
      rules:
        planner:
          max_steps: 2
          memory: session
        reviewer:
          append: 请逐项检查预算、天气和节奏。
          max_steps: 3
          context: 3
          required: true
  - name: planner
    title: 规划师
    mode: single_turn
    description: Drafts or revises an itinerary. 起草行程，或按审核意见修改。
    instruction: |
      用中文起草行程：每天一行，最后一行列出各项费用和合计。
      收到审核意见时，修改你上一次的草案，并给出全文。
  - name: reviewer
    title: 审核员
    mode: single_turn
    description: Checks budget, weather and pace. 审核草案的预算、天气和节奏。
    instruction: |
      用中文审核行程草案。先用 get_weather 查目的地的天气，城市名写英文。
      第一行只写“通过”或“不通过”，然后各用一行说明：

      - 预算：合计是否超出旅行者的预算。
      - 天气：户外活动是否合适。
      - 节奏：每天不应超过三个地点。

      如果请求里没有行程，只回答“无需审核”。
    tools: [get_weather]
tools:
  - name: get_weather
    kind: python
    idempotent: true
