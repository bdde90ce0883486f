import logging
from typing import Any

from django.contrib.auth.views import LoginView
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents_app.models import Person
from agents_app.runtime.accounts import identity
from agents_app.web.accounts.forms import SignInForm

logger = logging.getLogger(__name__)


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if identity.person_of(request) or not identity.requires_sign_in():
            return redirect(self.get_success_url())
        return super().get(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {**super().get_context_data(**kwargs), "has_accounts": Person.objects.exists()}

    def form_valid(self, form: Any) -> HttpResponse:
        SessionStore.clear_expired()
        logger.info("%s signed in from %s.", form.get_user(), self.request.META["REMOTE_ADDR"])
        return super().form_valid(form)

    def form_invalid(self, form: Any) -> HttpResponse:
        # Without the name, where people sometimes type their password.
        logger.warning("A sign-in from %s was refused.", self.request.META["REMOTE_ADDR"])
        response = super().form_invalid(form)
        response.status_code = 429 if form.throttled else 422
        if form.throttled:
            response["Retry-After"] = form.throttled.seconds
        return response
