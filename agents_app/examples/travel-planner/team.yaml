format: 1
name: Travel planner
description: >-
  A planner checks the weather in several cities at once, then has a flight booker ask for your cabin and
  book with your approval. An example with sample data.
root: planner
model: scripted/travel-planner
state:
  home: London
  unit: Celsius
agents:
  - name: planner
    title: Planner
    description: Plans trips and delegates the legwork.
    instruction: |
      You plan trips. Today is {now}. The traveller lives in {home}.

      1. For a trip or a question about the weather, call weather_checker once for each city,
         all in one reply, so that they work at the same time.
      2. If the traveller wants a flight, call flight_booker with their home, the first city and the date.
         Ask for the date if they gave none. Leave the cabin to flight_booker, which asks them itself.
      3. Sum up in a few lines. Report only what your delegates returned, and say that it is sample data.
    sub_agents: [weather_checker, flight_booker]
  - name: weather_checker
    title: Weather checker
    mode: single_turn
    description: Looks up the weather in one city. The request is the city's name.
    instruction: |
      Call get_weather for the city in the request. Answer in one line with the city, the sky and the
      temperature. If the tool has no data for it, say so and do not guess.
    tools: [get_weather]
  - name: flight_booker
    title: Flight booker
    mode: task
    description: Books one flight. It asks the traveller for the cabin and for approval.
    instruction: |
      Book one flight for the traveller. Take one step in each reply: it needs the result of the one before.

      1. Call search_flights.
      2. Tell the traveller the flight and both fares, and ask whether they want economy or business.
      3. Call book_flight with their choice. They are asked to approve that call, so do not ask yourself.
         If they reject it, ask whether they want the other cabin or no flight.
      4. Call finish_task once the flight is booked, there is none, or they no longer want it.
    tools: [search_flights, book_flight]
    input_schema:
      type: object
      properties:
        origin: {type: string, description: The city to leave from.}
        destination: {type: string, description: The city to fly to.}
        date: {type: string, description: The day of departure.}
      required: [origin, destination, date]
    output_schema:
      type: object
      properties:
        booked: {type: boolean, description: Whether a seat was booked.}
        summary: {type: string, description: 'The flight, date, cabin and price, or why nothing was booked.'}
        reference: {type: string, description: 'The booking reference, if there is one.'}
      required: [booked, summary]
    output_key: booking
tools:
  - name: get_weather
    kind: python
    idempotent: true
  - name: search_flights
    kind: python
    idempotent: true
  - name: book_flight
    kind: python
    require_confirmation: true
