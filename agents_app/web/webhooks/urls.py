"""The URLs under /webhooks/."""

from django.urls import path

from agents_app.web.webhooks import views

app_name = "webhooks"

urlpatterns = [
    path("", views.webhook_list, name="list"),
    path("new/", views.new, name="new"),
    path("<int:pk>/", views.detail, name="detail"),
    path("<int:pk>/test/", views.send_test, name="test"),
    path("<int:pk>/secret/", views.replace_secret, name="replace_secret"),
    path("<int:pk>/delete/", views.delete, name="delete"),
    path("<int:pk>/deliveries/", views.log, name="log"),
    path("<int:pk>/deliveries/<int:delivery_id>/", views.delivery, name="delivery"),
    path("<int:pk>/deliveries/<int:delivery_id>/resend/", views.resend, name="resend"),
]
