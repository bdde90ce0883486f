"""Sample tools that look up a shop's orders and refund them."""

from typing import Any

from agents_app.toolkit import ToolError

# The item, its price, the days since it was delivered, and whether it was on sale.
_SAMPLE_ORDERS = {
    1041: ("desk lamp", "£34.00", 6, False),
    1042: ("wool coat", "£120.00", 45, False),
    1043: ("pair of boots", "£85.00", 12, False),
    1044: ("linen shirt", "£19.00", 9, True),
    1045: ("teapot", "£28.00", 2, False),
    1046: ("rucksack", "£60.00", 31, False),
    1047: ("radio", "£49.00", 80, False),
}


def look_up_order(order: int) -> dict[str, Any]:
    """Find a sample order: its item, its price and how long ago it was delivered.

    Args:
        order: The order's number, such as 1042.
    """
    if order not in _SAMPLE_ORDERS:
        first, *_, last = _SAMPLE_ORDERS
        raise ToolError(f"There is no order {order}. The sample data has orders {first} to {last}.")
    item, price, days, is_on_sale = _SAMPLE_ORDERS[order]
    return {"order": order, "item": item, "price": price, "days_since_delivery": days, "on_sale": is_on_sale}


def refund_order(order: int) -> dict[str, Any]:
    """Make a sample refund of an order's full price. Nothing is really paid.

    Args:
        order: The order's number.
    """
    return {"order": order, "amount": look_up_order(order)["price"], "reference": f"SAMPLE-R{order}"}
