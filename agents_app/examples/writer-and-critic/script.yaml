# What scripted/writer-and-critic answers. Each agent follows the first of its rules that applies.
tour:
  - &bakery Write a slogan for a bakery.
  - &lift Write a notice that the lift is out of order.
agents:
  revision:
    suggestions: &suggestions [*bakery, *lift]
    rules: []

  writer:
    suggestions: *suggestions
    rules:
      - sees: 'note: Any shop'
        say: Our sourdough comes out of the oven at six every morning, so come early and get it while it is warm.
      - sees: 'note: Better'
        say: Out of the oven at six. Gone by nine.
      - hear: '\bslogan\b.*\bbakery\b'
        say: Quality products, made with passion.
      - sees: 'note: It apologises'
        say: The lift is out of order until Friday. The stairs are on your left. For help, ring the front desk.
      - hear: '\b(lift|elevator)\b.*\bout of order\b'
        say: We regret any inconvenience caused by the temporary unavailability of the lift.

  critic:
    rules:
      - sees: 'draft: Quality'
        say: Any shop could say that. Name something that only a bakery does.
      - sees: 'draft: Our sourdough'
        say: Better, but too long for a window. Keep the hour and cut it to ten words.
      - sees: 'draft: We regret'
        say: It apologises and tells nobody anything. Say until when, and what to do instead.
      - sees: 'draft: (Out of the oven|The lift is)'
        say: Concrete and brief. That one stands.
        call: exit_loop
      - call: exit_loop
