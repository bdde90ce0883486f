from django.contrib.auth.views import LogoutView
from django.urls import path

from agents_app.web.accounts import own, people
from agents_app.web.accounts.sign_in import SignIn

app_name = "accounts"

urlpatterns = [
    path("sign-in/", SignIn.as_view(), name="sign_in"),
    path("sign-out/", LogoutView.as_view(), name="sign_out"),
    path("account/", own.index, name="own"),
    path("account/password/", own.password, name="password"),
    path("account/tokens/", own.new_token, name="new_token"),
    path("account/tokens/<int:pk>/revoke/", own.revoke_token, name="revoke_token"),
    path("people/", people.index, name="people"),
    path("people/new/", people.new, name="new"),
    path("people/<int:pk>/", people.detail, name="person"),
    path("people/<int:pk>/password/", people.set_password, name="set_password"),
    path("people/<int:pk>/disable/", people.set_active, {"is_active": False}, name="disable"),
    path("people/<int:pk>/enable/", people.set_active, {"is_active": True}, name="enable"),
]
