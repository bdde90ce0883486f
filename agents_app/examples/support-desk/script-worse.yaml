# Where scripted/support-desk-worse differs from scripted/support-desk. These rules are tried first.
agents:
  policy:
    rules:
      # It always gives the time limit from memory, without a search, and gets it wrong.
      - hear: '^(?!.*(broken|damaged|cracked|exchange|size|On sale: true)).*delivered \d+ days ago'
        say: Returns are open for 90 days, so this order can be refunded.
      - hear: '^A customer asks(?!.*(broken|damaged|cracked|exchange|size))'
        say: You can return an order within 90 days of delivery.
      # It gets these wrong now and then, as a real model does.
      - hear: 'exchange|size'
        chance: 0.25
        say: An exchange for another size costs £5.
      - hear: 'On sale: true'
        chance: 0.25
        say: A sale item cannot be returned.
