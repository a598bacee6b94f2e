"""List prices and windows, from the data that `genai-prices` ships. Nothing is fetched."""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING

from toolhall.host.models.providers import PROVIDERS, split_name
from toolhall.host.records.models import Listing, ModelSpec, Price, Tier

if TYPE_CHECKING:
    from genai_prices.types import MatchLogic, ModelInfo, ModelPrice, Provider

LIST = "genai-prices"
SELLERS = {
    "openai": "openai",
    "openai-responses": "openai",
    "anthropic": "anthropic",
    "gemini": "google",
    "deepseek": "deepseek",
    "openrouter": "openrouter",
    "huggingface": "huggingface",
    "azure": "azure",
    "azure-responses": "azure",
    "bedrock": "aws",
    "vertex": "google",
}
"""By prefix, the list's name for who sends the bill. Other prefixes name a server of the user's own."""
_DATE = re.compile(r"-(?:\d{8}|\d{4}-\d\d-\d\d)$")


def listing(spec: ModelSpec) -> Listing | None:
    """What the list says about a model, if there is reason to think that it is the listed one."""
    prefix, name = split_name(spec.name)
    if prefix not in SELLERS:
        return None
    # This takes most of a second. The module is read directly, so that no updater can have replaced its data.
    from genai_prices.data import providers

    row, seller_id, name = PROVIDERS[prefix], SELLERS[prefix], name.lower()
    if prefix == "huggingface":
        name, _, routed = name.partition(":")
        seller_id = f"huggingface_{routed}"
    seller = next((one for one in providers if one.id == seller_id), None)
    address = (spec.base_url or os.environ.get(row.url_env) or row.base_url).strip()
    is_proxy = bool(row.base_url) and address.rstrip("/") != row.base_url
    if is_proxy and (owner := next((one for one in providers if re.match(one.api_pattern, address)), None)):
        seller, is_proxy = owner, False
    if not seller or not (model := seller.find_model(name, all_providers=providers)):
        return None
    # At Azure, as at a proxy, the user has chosen the name.
    if (is_proxy or seller.id == "azure") and {name, _DATE.sub("", name)}.isdisjoint(_exact_names(model)):
        return None
    # OpenAI's open weights at another address are served there, not passed on.
    if is_proxy and name.startswith("gpt-oss"):
        return None
    prices = _todays_prices(model, seller, spec)
    source = f"{LIST} {version(LIST)}, for {model.id} at {seller.name}"
    source += ", at the dearest time of day" * (len(prices) > 1)
    source += ", taking the address for a proxy of it" * is_proxy
    dearest = max(prices, key=lambda price: price.output, default=None)
    return Listing(source=source, price=dearest, window=model.context_window)


def _exact_names(model: "ModelInfo") -> Iterator[str]:
    from genai_prices.types import ClauseEquals, ClauseOr

    yield model.id.lower()
    clauses: list[MatchLogic] = [model.match]
    for clause in clauses:
        if isinstance(clause, ClauseOr):
            clauses += clause.or_
        elif isinstance(clause, ClauseEquals):
            yield clause.equals.lower()


def _todays_prices(model: "ModelInfo", seller: "Provider", spec: ModelSpec) -> set[Price]:
    # Such as `service_tier`. A reseller does not have the maker's variants.
    is_own = any(model is one for one in seller.models)
    variant = {key: value for key, value in spec.parameters.items() if is_own and isinstance(value, str)}
    control = spec.parameters.get("cache_control")
    for_an_hour = isinstance(control, dict) and control.get("ttl") == "1h"
    hours = (datetime.now(UTC).replace(hour=hour) for hour in range(24))
    return {price for at in hours if (price := _price(model.get_prices(at, variant), for_an_hour))}


def _price(listed: "ModelPrice", for_an_hour: bool) -> Price | None:
    """None unless the model is billed by the counts that a run keeps."""
    from genai_prices.types import TieredPrices

    if (
        listed.input_mtok is None
        or listed.output_mtok is None
        or listed.requests_kcount
        or listed.output_reasoning_mtok
    ):
        return None
    rates = {
        "input": listed.input_mtok,
        "output": listed.output_mtok,
        "cached": listed.cache_read_mtok,
        "cache_write": listed.cache_write_1h_mtok if for_an_hour else listed.cache_write_mtok,
    }

    def at(prompt: int) -> dict[str, float]:
        found = {}
        for name, rate in rates.items():
            if isinstance(rate, TieredPrices):
                found[name] = float([rate.base, *(tier.price for tier in rate.tiers if prompt > tier.start)][-1])
            elif rate is not None:
                found[name] = float(rate)
        return found

    starts = {tier.start for rate in rates.values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
    return Price(**at(0), tiers=tuple(Tier(above=start, **at(start + 1)) for start in sorted(starts)))
