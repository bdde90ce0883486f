"""Small OpenAPI files."""

import json

TEXT = {"type": "string"}


def file(paths, **root):
    return json.dumps({"openapi": "3.0.3", "info": {"title": "Shop"}, "paths": paths, **root})


def parameter(name, place="query", schema=TEXT, **fields):
    return {"name": name, "in": place, "schema": schema, **fields}


def body(schema, content_type="application/json"):
    return {"content": {content_type: {"schema": schema}}}


def record(**properties):
    return {"type": "object", "properties": properties}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def shop(scheme=None, servers=({"url": "/v1"},), listing=()):
    """Three operations that need a key, and one that cannot be imported. `listing` adds parameters."""
    refund = {
        "operationId": "refund",
        "summary": "Refund an order",
        "parameters": [parameter("id", "path"), parameter("notify"), parameter("X-Reason", "header")],
        "requestBody": body(record(amount={"type": "number"})),
    }
    paths = {
        "/orders": {
            "get": {"operationId": "orders/list", "summary": "List orders", "parameters": [*listing]}
        },
        "/orders/{id}/refund": {"post": refund},
        "/weather": {"get": {"operationId": "fetch_url", "summary": "The weather at the shop"}},
        "/logo": {"put": {"operationId": "setLogo", "requestBody": body(TEXT, "image/png")}},
    }
    schemes = {"key": scheme or {"type": "apiKey", "in": "header", "name": "X-Key"}}
    return file(paths, servers=servers, security=[{"key": []}], components={"securitySchemes": schemes})
