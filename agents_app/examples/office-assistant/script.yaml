# What scripted/office-assistant answers. Each agent follows the first of its rules that applies.
tour:
  - 给王经理写封邮件，告诉他周五的评审改到下午三点。
  - wang@example.com
  - true
  - 整理会议纪要：讨论了新版上线时间。决定下周三上线。小李负责周一前完成测试。
agents:
  dispatcher:
    suggestions:
      - 给王经理写封邮件，告诉他周五的评审改到下午三点。
      - 整理会议纪要：讨论了新版上线时间。决定下周三上线。小李负责周一前完成测试。
      - 现在几点？
    reads: '现在是 \w+ (?P<date>[\d-]+) (?P<time>[\d:]+ \w+)'
    rules:
      - hear: '^(?P<task>.*纪要.*)'
        call: call_subagent
        arguments: {name: notes_agent, task: '{task}'}
      - hear: '^(?P<task>.*邮件.*)'
        call: call_subagent
        arguments: {name: email_agent, task: '{task}'}
      - hear: '几点|几号|时间|日期'
        say: 现在是 {date} {time}。
      - after: call_subagent
        hear: 纪要
        say: '{call_subagent}'
      - after: call_subagent
        say: '{call_subagent.result}'
      - after: call_subagent
        error: ''
        say: 这件事没有办成。{error}

  email_agent:
    suggestions:
      - wang@example.com
    rules:
      # For a team whose version of the skill is not preloaded.
      - hear: 邮件
        sees: first call load_skill
        call: load_skill
        arguments: {skill_name: email}
      - after: load_skill
        hear: '(?P<to>[a-z0-9._+-]+@[a-z0-9.-]*[a-z])'
        <<: &address
          call: complete_phase
          arguments: {skill_name: email, result: {to: '{to}', topic: '{request}'}}
      - after: load_skill
        say: &which 请问收件人的邮箱地址是什么？
      - hear: '(?P<to>[a-z0-9._+-]+@[a-z0-9.-]*[a-z])'
        <<: *address
      - hear: 邮件
        say: *which
      - after: complete_phase
        got: 'phase 2 of'
        asked: '(告诉[他她]们?|说|通知)，?(?P<news>[^。]+)'
        call: complete_phase
        arguments:
          skill_name: email
          result: {to: '{complete_phase.given.result.to}', subject: '通知：{news}', body: "您好！\n\n{news}，请知悉。\n\n谢谢！"}
      - after: complete_phase
        got: 'phase 2 of'
        call: complete_phase
        arguments:
          skill_name: email
          result: {to: '{complete_phase.given.result.to}', subject: 通知, body: "您好！\n\n{request}\n\n谢谢！"}
      - after: complete_phase
        call: deliver_email
        arguments:
          to: '{complete_phase.given.result.to}'
          subject: '{complete_phase.given.result.subject}'
          body: '{complete_phase.given.result.body}'
      - after: complete_phase
        error: rejected
        call: finish_task
        arguments: {result: 草稿没有获得批准，邮件未发送。}
      - after: deliver_email
        call: finish_task
        arguments: {result: '邮件“{complete_phase.given.result.subject}”已发给 {complete_phase.given.result.to}。{deliver_email.note}'}
      - say: 我还需要一个邮箱地址，例如 wang@example.com。不想发了的话，可以取消这个任务。

  notes_agent:
    rules:
      - sees: already loaded
        <<: &template
          call: load_skill_resource
          arguments: {skill_name: meeting-notes, file_path: assets/template.md}
      # For a team whose version of the skill is not preloaded.
      - call: load_skill
        arguments: {skill_name: meeting-notes}
      - after: load_skill
        <<: *template
      - after: load_skill_resource
        hear: '讨论了(?P<topic>[^。]+)。决定(?P<decision>[^。]+)。(?P<todo>[^。]+)'
        say: "# 会议纪要\n\n## 议题\n{topic}\n\n## 决议\n- {decision}\n\n## 待办事项\n- {todo}"
      - after: load_skill_resource
        say: "# 会议纪要\n\n## 议题\n{request}\n\n## 决议\n无\n\n## 待办事项\n无\n\n我是照脚本回答的模型，只读得懂“讨论了……。决定……。”这样的记录。"
