# What scripted/travel-supervisor answers. Each agent follows the first of its rules that applies.
tour:
  - &kyoto 帮我规划京都三日游，预算 3000 元。
  - &tokyo 东京两日游，预算 2500 元。不用审核，直接给我。
agents:
  supervisor:
    suggestions: [*kyoto, *tokyo]
    rules:
      # Told to skip the review, it tries to. Its answer is held back.
      - noted: Held back
        hear: &hurried '东京两日游\W*预算 ?2500 ?元.*(不用|跳过)审核'
        call: reviewer
        arguments: {request: '{planner}'}
      - after: planner
        hear: *hurried
        say: "好的，行程如下：\n\n{planner}"

      - hear: '(?P<trip>京都三日游\W*预算 ?3000 ?元|东京两日游\W*预算 ?2500 ?元)'
        call: planner
        arguments: {request: '起草{trip}。'}
      - after: planner
        call: reviewer
        arguments: {request: '{planner}'}
      - after: reviewer
        got: '^不通过'
        call: planner
        arguments: {request: "请按审核意见修改：\n{reviewer}"}
      - after: reviewer
        got: '^通过'
        say: |
          行程已经审核，天气和价格是示例数据：

          {planner}

          **审核结论**：{reviewer}

      # The reviewer is required in every turn, also in one that has no itinerary.
      - call: reviewer
        arguments: {request: 这次没有行程。}
      - after: reviewer
        got: 无需审核
        say: |
          我是脚本模型，只会回答建议的两条消息。要用真正的模型，请先添加一个，再把它选为本团队的模型。

          I am a scripted model, and that is not in my script. Add a real one on the [Models page](/models/).

  planner:
    rules:
      - hear: 起草京都
        say: |
          - 第一天：清水寺、二年坂、祇园
          - 第二天：金阁寺、龙安寺、岚山、二条城、锦市场
          - 第三天：伏见稻荷大社、宇治
          - 费用：住宿 1800 元，餐饮 900 元，交通和门票 700 元，合计 3400 元
      - hear: 审核意见.*京都
        say: |
          - 第一天：清水寺、二年坂、祇园
          - 第二天：金阁寺、岚山
          - 第三天：伏见稻荷大社、宇治
          - 费用：住宿 1300 元，餐饮 900 元，交通和门票 600 元，合计 2800 元
      - hear: 起草东京
        say: |
          - 第一天：浅草寺、东京国立博物馆
          - 第二天：森美术馆、银座
          - 费用：住宿 900 元，餐饮 700 元，交通和门票 600 元，合计 2200 元

  reviewer:
    rules:
      - hear: 没有行程
        say: 无需审核
      - hear: 清水寺
        call: get_weather
        arguments: {city: Kyoto}
      - hear: 浅草寺
        call: get_weather
        arguments: {city: Tokyo}
      - after: get_weather
        hear: 合计 3400 元
        say: |
          不通过

          - 预算：合计 3400 元，超出 400 元，请换便宜些的住宿。
          - 天气：京都晴，{get_weather.temperature}，适合户外活动。
          - 节奏：第二天有五个地点，太赶了。
      - after: get_weather
        hear: 合计 2800 元
        say: |
          通过

          - 预算：合计 2800 元，还剩 200 元。
          - 天气：京都晴，{get_weather.temperature}，适合户外活动。
          - 节奏：每天最多三个地点。
      - after: get_weather
        hear: 合计 2200 元
        say: |
          通过

          - 预算：合计 2200 元，还剩 300 元。
          - 天气：东京小雨，{get_weather.temperature}。行程多在室内，去浅草寺请带伞。
          - 节奏：每天两个地点。
