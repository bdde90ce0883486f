"""Sample tools that report the weather and remember a temperature unit."""

from typing import Literal

from agents_app.toolkit import ToolContext, ToolError

_SAMPLE_WEATHER = {
    "Cairo": ("hot and dry", 33),
    "Kyoto": ("sunny", 21),
    "Lisbon": ("clear", 24),
    "London": ("overcast", 15),
    "New York": ("windy", 17),
    "Paris": ("showers", 16),
    "Sydney": ("partly cloudy", 20),
    "Tokyo": ("light rain", 18),
}


def get_weather(city: str, context: ToolContext) -> dict[str, str]:
    """Look up sample weather for one city, in the person's temperature unit.

    Args:
        city: The city's name in English, such as Tokyo.
    """
    name = " ".join(city.split()).title()
    if name not in _SAMPLE_WEATHER:
        raise ToolError(f"The sample data has no weather for {name}, only {', '.join(_SAMPLE_WEATHER)}.")
    sky, celsius = _SAMPLE_WEATHER[name]
    in_fahrenheit = str(context.state.get("unit")).casefold() == "fahrenheit"
    temperature = f"{round(celsius * 9 / 5 + 32)} °F" if in_fahrenheit else f"{celsius} °C"
    return {"city": name, "sky": sky, "temperature": temperature, "source": "sample data"}


def set_unit(unit: Literal["Celsius", "Fahrenheit"], context: ToolContext) -> dict[str, str]:
    """Remember the temperature unit that the person wants from now on.

    Args:
        unit: The unit for later weather reports.
    """
    context.state["unit"] = unit
    return {"unit": unit}
