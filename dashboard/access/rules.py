"""The role that each route needs once there are accounts. A route that is not listed is closed to all."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from agents_app.models import Caller, Role, Session

CHAT_USER, VIEWER, APPROVER, BUILDER, ADMINISTRATOR = Role


class Rule(NamedTuple):
    read: Role | None  # for GET and HEAD; None needs no sign-in
    write: Role | None  # for every other method
    instead: str = ""  # the page to redirect to, with the same parameters, if the user may not read this one
    # The methods that a run-only token may use too, within its owner's role. The view must give only what the
    # user is told, and look up with `visible_to` any team, and any session that its path does not name.
    for_running: tuple[str, ...] = ()
    is_chat: bool = False  # Every role has only the rights of a chat user here.

    def needs(self, method: str | None) -> Role | None:
        return self.read if method in ("GET", "HEAD") else self.write


def _each(rule: Rule, namespace: str, names: str) -> dict[str, Rule]:
    return {f"{namespace}:{name}": rule for name in names.split()}


OPEN = Rule(None, None)
SIGNED_IN = Rule(CHAT_USER, CHAT_USER)
CHAT = Rule(CHAT_USER, CHAT_USER, is_chat=True)
VIEW = Rule(VIEWER, VIEWER)
WATCH = Rule(VIEWER, BUILDER)
BUILD = Rule(BUILDER, BUILDER)
DECIDE = Rule(APPROVER, APPROVER)
RUN = Rule(VIEWER, BUILDER, for_running=("GET", "HEAD", "POST"))
RATE = Rule(VIEWER, VIEWER, for_running=("GET", "HEAD", "POST", "DELETE"))
ADMINISTER = Rule(ADMINISTRATOR, ADMINISTRATOR)

# By URL name. An API path with several methods goes by the name of its first.
ROUTES: dict[str, Rule] = {
    "healthz": OPEN,
    "home": WATCH._replace(instead="chat:index"),
    **_each(CHAT, "chat", "index new conversation picture send stop retry rate citation file download"),
    **_each(WATCH, "overview", "index now team team_now charts"),
    **_each(OPEN, "accounts", "sign_in sign_out"),
    **_each(SIGNED_IN, "accounts", "own password revoke_token"),
    "accounts:new_token": VIEW,
    **_each(ADMINISTER, "accounts", "people new person set_password disable enable"),
    **_each(WATCH, "teams", "list versions version export export_version"),
    "teams:builder": BUILD._replace(instead="teams:versions"),
    **_each(BUILD, "teams", "new import delete settings source discard_source switch_model try save restore"),
    **_each(BUILD, "teams", "add agent move up down duplicate remove update_tool drop_tool"),
    **_each(BUILD, "teams", "move_targets undo redo note follow_key"),
    **_each(BUILD, "teams", "try_guards update_skill remote_key remote_card"),
    **_each(BUILD, "teams", "end_trial ask_server import_choice"),
    **_each(BUILD, "teams", "describe proposal proposal_progress proposal_cancel"),
    **_each(BUILD, "teams", "proposal_accept proposal_discard"),
    **_each(WATCH, "publishing", "index evals"),
    **_each(BUILD, "publishing", "publish roll_back unpublish slug require_evals"),
    **_each(BUILD, "publishing", "new_schedule schedule schedule_times"),
    **_each(BUILD, "publishing", "pause_schedule resume_schedule run_schedule delete_schedule"),
    **_each(WATCH, "evals", "index set export case file download run csv"),
    **_each(BUILD, "evals", "new rename delete import columns from_sessions new_case delete_case"),
    **_each(BUILD, "evals", "start plan cancel delete_run overrule"),
    **_each(WATCH, "evals", "diagnosis diagnosis_counts"),
    **_each(BUILD, "evals", "diagnose diagnosis_estimate cancel_diagnosis delete_diagnosis"),
    **_each(WATCH, "skills", "list detail documents versions version export download"),
    **_each(BUILD, "skills", "new import preview about delete files upload remove_file rules restore"),
    **_each(BUILD, "skills", "triggers agent_triggers new_documents"),
    **_each(WATCH, "history", "list compare export inbox"),
    "history:inbox_news": VIEW,  # a POST only because its question is long
    **_each(BUILD, "history", "import rename delete delete_many delete_end_user"),
    "history:export_many": WATCH,
    **_each(WATCH, "sessions", "detail embed picture text changes search memory file download citation"),
    **_each(VIEW, "sessions", "rate tags"),
    **_each(BUILD, "sessions", "start send stop retry choose_holder cancel_task fork fork_plan"),
    **_each(DECIDE, "sessions", "approve reject edit_arguments"),
    **_each(BUILD, "tools", "list new detail try delete new_server server offers delete_server"),
    **_each(BUILD, "tools", "try_new openapi update_teams"),
    **_each(BUILD, "teams", "pick_tools edit_tool detach_tool"),
    "tools:limit": ADMINISTER,
    **_each(ADMINISTER, "webhooks", "list new detail log delivery resend test replace_secret delete"),
    **_each(BUILD, "connections", "list test test_environment"),
    **_each(ADMINISTER, "connections", "new try_new edit try delete"),
    **_each(WATCH, "api", "api-root openapi-view openapi-json"),
    "no_such_route": VIEW._replace(for_running=("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")),
    **_each(
        WATCH, "api", "list_teams save_team get_team_schema get_team update_team list_versions get_version"
    ),
    **_each(WATCH, "api", "publish_team unpublish_team roll_back_team list_publications"),
    **_each(WATCH, "api", "change_team_settings list_schedules create_schedule get_schedule"),
    **_each(WATCH, "api", "change_schedule delete_schedule run_schedule"),
    **_each(RUN, "api", "list_files download_file"),
    "api:stream_session": RUN,
    **_each(RUN, "openai", "api-root list_models get_model create_completion"),
    **_each(RUN, "mcp", "endpoint endpoint_with_slash"),
    **_each(RUN, "a2a", "endpoint endpoint_with_slash card"),
    **_each(WATCH, "api", "list_skills save_skill import_skills get_skill_version"),
    **_each(WATCH, "api", "get_skill_index search_skill"),
    **_each(WATCH, "api", "delete_session export_session fork_session cancel_task"),
    **_each(RUN, "api", "start_session get_session list_events list_sessions list_pending"),
    **_each(RUN, "api", "send_message list_messages stop_turn retry_turn"),
    "api:decide_approval": DECIDE,
    **_each(WATCH, "api", "choose_holder clear_memory"),
    **_each(RATE, "api", "rate_answer list_ratings withdraw_rating"),
    **_each(VIEW, "api", "add_tags remove_tag"),
    **_each(WATCH, "api", "list_eval_sets create_eval_set get_eval_set update_eval_set delete_eval_set"),
    **_each(WATCH, "api", "export_eval_set list_eval_cases add_eval_case update_eval_case delete_eval_case"),
    **_each(WATCH, "api", "list_eval_runs start_eval_run get_eval_run delete_eval_run cancel_eval_run"),
    **_each(WATCH, "api", "overrule_judge export_eval_run"),
    **_each(WATCH, "api", "start_diagnosis get_diagnosis delete_diagnosis cancel_diagnosis"),
    "api:delete_end_user": BUILD,
    **_each(ADMINISTER, "api", "create_webhook list_webhooks get_webhook change_webhook delete_webhook"),
    **_each(ADMINISTER, "api", "replace_webhook_secret send_test_delivery list_deliveries resend_delivery"),
}

# By path. Browsers only listen on these.
SOCKETS: dict[str, Rule] = {
    "activity/": VIEW,
    "chat/<uuid:session_id>/live/": CHAT,
    "sessions/<uuid:session_id>/live/": VIEW,
}

# The path parameters that name a session. They are checked against `visible_to` before any view runs.
SESSION_PARAMETERS = ("session", "session_id")

# The API's description is also read in a browser. All its other routes take a token and never a cookie.
API_PAGES = {"api:openapi-view", "api:openapi-json"}


def may_see(caller: Caller, parameters: Mapping[str, Any]) -> bool:
    """Whether the caller may see the session that a path names, if it names one."""
    named = [parameters[name] for name in SESSION_PARAMETERS if name in parameters]
    return (
        not (named and caller.is_restricted)
        or Session.objects.visible_to(caller).filter(pk=named[0]).exists()
    )
