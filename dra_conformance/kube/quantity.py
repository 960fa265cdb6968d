"""Resource quantities."""

from decimal import Decimal


def parse_quantity(quantity: str | int | Decimal) -> Decimal:
    # Imported here: it takes a third of a second.
    from kubernetes.utils.quantity import parse_quantity as parse

    return Decimal(parse(quantity))


def format_quantity(amount: str | int | Decimal) -> str:
    """Exact to the thousandth, which is as fine as the scheduler counts."""
    if isinstance(amount, str):
        return amount
    return str(int(amount)) if amount == int(amount) else f"{int(amount * 1000)}m"
