"""The URLs for signing in, the user's own account, and the People pages."""

from django.contrib.auth.views import LogoutView
from django.urls import path

from agents_app.web.accounts import views

app_name = "accounts"

urlpatterns = [
    path("sign-in/", views.SignInView.as_view(), name="sign_in"),
    path("sign-out/", LogoutView.as_view(), name="sign_out"),
    path("account/", views.own_account, name="own"),
    path("account/password/", views.change_password, name="password"),
    path("account/tokens/", views.new_token, name="new_token"),
    path("account/tokens/<int:pk>/revoke/", views.revoke_token, name="revoke_token"),
    path("people/", views.person_list, name="people"),
    path("people/new/", views.new_person, name="new"),
    path("people/<int:pk>/", views.person_detail, name="person"),
    path("people/<int:pk>/password/", views.set_password, name="set_password"),
    path("people/<int:pk>/disable/", views.set_active, {"is_active": False}, name="disable"),
    path("people/<int:pk>/enable/", views.set_active, {"is_active": True}, name="enable"),
]
