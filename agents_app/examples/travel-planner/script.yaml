# What scripted/travel-planner answers. Each agent follows the first of its rules that applies.
tour:
  - Plan Tokyo and Kyoto for 12–18 May and book my flight.
  - Economy, please.
  - true
agents:
  planner:
    suggestions:
      - Plan Tokyo and Kyoto from 12 May and book my flight.
      - Compare the weather in Lisbon, Paris and Sydney.
      - Book a flight to New York on 3 June.
    reads: 'lives in (?P<home>[^.\n]+)'
    rules:
      - hear: '\b(plan( a trip to)?|weather( like)? (in|for)) (?P<cities>\w[\w ,&]*?),?( (from|for|on|in|today|now|please|and book)\b|\s*[?.!]|$)'
        say: I will have the weather checked first.
        call: weather_checker
        each: cities
        arguments: {request: '{item}'}
      - hear: '\b(flight|fly) from (?P<home>\w[\w ]*?) to (?P<city>\w[\w ]*?) on (?P<date>\d\d? \w+|\w+ \d\d?)\b'
        <<: &book
          call: flight_booker
          arguments: {origin: '{home}', destination: '{city}', date: '{date}'}
      - hear: '\b(flight|fly) to (?P<city>\w[\w ]*?) on (?P<date>\d\d? \w+|\w+ \d\d?)\b'
        <<: *book
      - hear: '\b(flight|fly)\b'
        say: For a flight, give me a city and a day, as in “Book a flight to Lisbon on 3 June.”
      - hear: '^(hello|hi|hey)\b'
        say: Hello! Name a few cities and a day, as in “Plan Tokyo and Kyoto from 12 May and book my flight.”
      - after: weather_checker
        hear: '\bplan( a trip to)? (?P<city>\w[\w ]*?)(,.*?| (and|&) .*?)? (from|for|on) (?P<day>\d\d?)([-–]\d\d?)? (?P<month>\w+)\b.*\bbook\b'
        say: |
          Here is the weather, from the example's sample data:

          {results}

          Now for your flight from {home} to {city}.
        call: flight_booker
        arguments: {origin: '{home}', destination: '{city}', date: '{day} {month}'}
      - after: weather_checker
        say: |
          Here is the weather, from the example's sample data:

          {results}

          For a flight, give me a city and a day, as in “Book a flight to Lisbon on 3 June.”
      - after: flight_booker
        given: {flight_booker.booked: true}
        say: |
          Your flight is booked: {flight_booker.summary} The reference is **{flight_booker.reference}**.

          This is sample data, so nothing was really booked or charged.
      - after: flight_booker
        given: {flight_booker.booked: false}
        say: No flight is booked. {flight_booker.summary}
      - after: flight_booker
        error: ''
        say: No flight is booked, since the booking did not finish. {error}

  weather_checker:
    rules:
      - hear: '(?P<city>.+)'
        call: get_weather
        arguments: {city: '{city}'}
      - after: get_weather
        say: '**{get_weather.city}**: {get_weather.sky}, {get_weather.temperature}'
      - after: get_weather
        error: ''
        say: '{error}'

  flight_booker:
    suggestions:
      - Economy, please.
      - Business, please.
      - Cancel the booking.
    rules:
      - hear: '^\{"origin"'
        call: search_flights
        arguments: {origin: '{request.origin}', destination: '{request.destination}', date: '{request.date}'}
      - after: search_flights
        say: |
          I found flight **{search_flights.flight}** from {search_flights.route} on {search_flights.date}, in the sample data.

          Would you like economy at {search_flights.fares.economy} or business at {search_flights.fares.business}?
      - after: search_flights
        error: ''
        call: finish_task
        arguments: {booked: false, summary: '{error}'}
      - hear: '\b(cancel|neither|never mind|no flight|no,? thanks)\b|^no\W*$'
        <<: &cancel
          call: finish_task
          arguments: {booked: false, summary: The booking was called off.}
      - hear: '(?<!not )(?<!of )\b(economy|cheaper|cheapest)\b'
        <<: &economy
          call: book_flight
          arguments: {flight: '{search_flights.flight}', date: '{search_flights.date}', cabin: economy}
      - hear: '(?<!not )\bbusiness\b'
        <<: &business
          call: book_flight
          arguments: {flight: '{search_flights.flight}', date: '{search_flights.date}', cabin: business}
      - after: book_flight
        call: finish_task
        arguments:
          booked: true
          summary: '{book_flight.flight} from {book_flight.route} on {book_flight.date}, {book_flight.cabin}, {book_flight.price}.'
          reference: '{book_flight.reference}'
      # A message sent in place of a decision comes as the reason for a rejection.
      - {after: book_flight, error: ': cancel\b', <<: *cancel}
      - {after: book_flight, error: ': economy,? (please|instead)', <<: *economy}
      - {after: book_flight, error: ': business,? (please|instead)', <<: *business}
      - after: book_flight
        error: '\brejected\b'
        say: >-
          Understood, I have not booked it. Would you like economy at {search_flights.fares.economy} or
          business at {search_flights.fares.business} after all, or shall I cancel?
      - after: book_flight
        error: ''
        call: finish_task
        arguments: {booked: false, summary: '{error}'}
