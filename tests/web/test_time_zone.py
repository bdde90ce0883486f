import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.utils import timezone

from dashboard.middleware import ZONE_COOKIE, readers_time_zone


@pytest.mark.parametrize(
    ("cookie", "zone"),
    [("Asia/Calcutta", "Asia/Calcutta"), ("Mars/Olympus", "UTC"), ("Asia", "UTC"), ("", "UTC")],
)
def test_a_view_runs_in_the_browsers_zone_if_that_is_known(rf, cookie, zone):
    view = sync_to_async(lambda request: timezone.get_current_timezone_name())
    rf.cookies[ZONE_COOKIE] = cookie
    assert async_to_sync(readers_time_zone(view))(rf.get("/")) == zone
    assert timezone.get_current_timezone_name() == "UTC"
