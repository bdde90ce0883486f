"""Sample tools that search for flights and book them."""

from itertools import permutations
from typing import Any, Literal
from zlib import crc32

from agents_app.toolkit import ToolError

# The airport that serves each city, and a rough distance from London that makes fares look plausible.
_SAMPLE_AIRPORTS = {
    "Cairo": ("CAI", 35),
    "Kyoto": ("KIX", 95),
    "Lisbon": ("LIS", 16),
    "London": ("LHR", 0),
    "New York": ("JFK", -55),
    "Paris": ("CDG", 4),
    "Sydney": ("SYD", 170),
    "Tokyo": ("HND", 96),
}
_SAMPLE_FLIGHTS = {
    f"RT {number}": route for number, route in enumerate(permutations(_SAMPLE_AIRPORTS, 2), 201)
}


def search_flights(origin: str, destination: str, date: str) -> dict[str, Any]:
    """Find the day's sample flight between two cities, with its fare in each cabin.

    Args:
        origin: The city to leave from, such as London.
        destination: The city to fly to.
        date: The day of departure, such as 12 May.
    """
    wanted = (origin.strip().title(), destination.strip().title())
    for flight, route in _SAMPLE_FLIGHTS.items():
        if route == wanted:
            return _describe(flight, date) | {"fares": _fares(flight)}
    cities = ", ".join(_SAMPLE_AIRPORTS)
    raise ToolError(f"The sample data has no flight from {origin} to {destination}. It links {cities}.")


def book_flight(flight: str, date: str, cabin: Literal["economy", "business"]) -> dict[str, Any]:
    """Make a sample booking of one seat. Nothing is really booked or charged.

    Args:
        flight: The flight number that search_flights returned.
        date: The day of departure.
        cabin: The cabin that the traveller chose.
    """
    if flight not in _SAMPLE_FLIGHTS:
        raise ToolError(f"The sample data has no flight {flight}. Take a number from search_flights.")
    reference = f"SAMPLE-{crc32(f'{flight} {date} {cabin}'.encode()) % 10_000:04}"
    return _describe(flight, date) | {"cabin": cabin, "price": _fares(flight)[cabin], "reference": reference}


def _describe(flight: str, date: str) -> dict[str, Any]:
    route = " to ".join(f"{city} ({_SAMPLE_AIRPORTS[city][0]})" for city in _SAMPLE_FLIGHTS[flight])
    return {"flight": flight, "route": route, "date": date, "source": "sample data"}


def _fares(flight: str) -> dict[str, str]:
    start, end = (_SAMPLE_AIRPORTS[city][1] for city in _SAMPLE_FLIGHTS[flight])
    economy = 74 + 8 * abs(end - start)
    return {"economy": f"£{economy:,}", "business": f"£{economy * 3:,}"}
