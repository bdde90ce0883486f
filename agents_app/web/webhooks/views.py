"""The list of webhooks, and each one's settings and delivery log."""

import json
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from agents_app.engine.commands import Refused
from agents_app.models import Delivery, Webhook
from agents_app.runtime.webhooks import commands
from agents_app.runtime.worker import heartbeats
from agents_app.web.refusals import showing_refusal
from agents_app.web.webhooks.forms import WebhookForm

PAGE_SIZE = 25
FOLLOWED_FOR = timedelta(minutes=1)  # The log refreshes itself while an attempt is due this soon.
_NEW_SECRET = "webhook_secret"  # a cookie that names the webhook whose secret the next page shows


def with_latest_delivery(webhooks: QuerySet[Webhook]) -> list[tuple[Webhook, Delivery | None]]:
    latest = Delivery.objects.filter(webhook=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    ids = dict(webhooks.annotate(latest=Subquery(latest)).values_list("pk", "latest"))
    deliveries = {each.webhook_id: each for each in Delivery.objects.filter(pk__in=ids.values())}
    return [(webhook, deliveries.get(webhook.pk)) for webhook in webhooks.select_related("team")]


@require_safe
def webhook_list(request: HttpRequest) -> HttpResponse:
    return render(request, "webhooks/list.html", {"webhooks": with_latest_delivery(Webhook.objects.all())})


@require_http_methods(["GET", "HEAD", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    initial = {"team": request.GET.get("team"), "events": [Webhook.Event.APPROVAL_REQUESTED]}
    form = WebhookForm(request.POST if request.method == "POST" else None, initial=initial)
    if _submit(request, form, commands.create):
        return _showing_secret(form.instance)
    return render(request, "webhooks/new.html", {"form": form}, status=422 if form.is_bound else 200)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    webhook = get_object_or_404(Webhook, pk=pk)
    # The form changes its instance, and the rest of the page must show what is stored.
    form = WebhookForm(
        request.POST if request.method == "POST" else None, instance=Webhook.objects.get(pk=pk)
    )
    if _submit(request, form, commands.change):
        messages.success(request, "Saved.")
        return redirect("webhooks:detail", pk)
    is_new = request.get_signed_cookie(_NEW_SECRET, None, max_age=60) == str(pk)
    context = {"form": form, "secret": is_new and webhook.secret(), **_log_context(request, webhook)}
    response = render(request, "webhooks/detail.html", context, status=422 if form.is_bound else 200)
    response.delete_cookie(_NEW_SECRET)
    return response


@require_safe
def log(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "webhooks/log.html", _log_context(request, get_object_or_404(Webhook, pk=pk)))


@require_safe
def delivery(request: HttpRequest, pk: int, delivery_id: int) -> HttpResponse:
    found = get_object_or_404(Delivery, pk=delivery_id, webhook=pk)
    context = {
        "webhook": found.webhook,
        "delivery": found,
        "body": json.dumps(found.payload, ensure_ascii=False, indent=2),
        "attempts": [{**each, "time": datetime.fromisoformat(each["time"])} for each in found.attempts],
    }
    return render(request, "webhooks/delivery.html", context)


@require_POST
def resend(request: HttpRequest, pk: int, delivery_id: int) -> HttpResponse:
    found = get_object_or_404(Delivery, pk=delivery_id, webhook=pk)
    with showing_refusal(request):
        commands.resend(found)
        messages.success(request, "It is being sent again.")
    return redirect("webhooks:detail", pk)


@require_POST
def send_test(request: HttpRequest, pk: int) -> HttpResponse:
    webhook = get_object_or_404(Webhook, pk=pk)
    with showing_refusal(request):
        commands.send_test(webhook)
        messages.success(request, "A test is being sent.")
    return redirect("webhooks:detail", pk)


@require_POST
def replace_secret(request: HttpRequest, pk: int) -> HttpResponse:
    webhook = get_object_or_404(Webhook, pk=pk)
    commands.replace_secret(webhook)
    return _showing_secret(webhook)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    get_object_or_404(Webhook, pk=pk).delete()
    messages.success(request, "The webhook was deleted.")
    return redirect("webhooks:list")


def _submit(request: HttpRequest, form: WebhookForm, command: Callable[[Webhook], object]) -> bool:
    """Give the form's webhook to the command, and say whether it was accepted."""
    if form.is_valid():
        form.instance.site = request.build_absolute_uri("/").removesuffix("/")
        try:
            command(form.instance)
        except Refused as refusal:
            form.add_error(refusal.field or None, str(refusal))
    return form.is_valid()


def _showing_secret(webhook: Webhook) -> HttpResponse:
    """Redirect, so that reloading makes no second webhook or secret. The next page shows the secret once."""
    response = redirect("webhooks:detail", webhook.pk)
    response.set_signed_cookie(_NEW_SECRET, str(webhook.pk), max_age=60, httponly=True, samesite="Strict")
    return response


def _log_context(request: HttpRequest, webhook: Webhook) -> dict[str, Any]:
    page = Paginator(webhook.deliveries.order_by("-pk"), PAGE_SIZE).get_page(request.GET.get("page"))
    soon = timezone.now() + FOLLOWED_FOR
    is_sending = webhook.is_enabled and any(each.due and each.due < soon for each in page)
    return {
        "webhook": webhook,
        "page": page,
        "is_sending": is_sending,
        "lacks_worker": is_sending and not heartbeats.count(),
    }
