"""Creates a new database in one step. One that has any of the replaced migrations goes on through those."""

import uuid
from importlib import import_module

import django.contrib.auth.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState

import agents_app.models.fields

full_text = import_module("agents_app.migrations.0005_full_text_index")


class CreateModels(Operation):
    """Several `CreateModel`s as one operation, so that their models may refer to each other in any order.

    After each operation Django builds every related model class again, which would take most of the time.
    """

    def __init__(self, operations: list[migrations.CreateModel]) -> None:
        self.operations = operations

    def describe(self) -> str:
        return f"Create {len(self.operations)} models"

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        vars(state).pop("apps", None)  # The classes are built when they are next asked for.
        for operation in self.operations:
            operation.state_forwards(app_label, state)

    def database_forwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        for operation in self.operations:
            operation.database_forwards(app_label, schema_editor, from_state, to_state)

    def database_backwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        for operation in reversed(self.operations):
            operation.database_backwards(app_label, schema_editor, from_state, to_state)


MODELS = [
    migrations.CreateModel(
        name="Agent",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("position", models.PositiveIntegerField()),
            ("name", models.CharField(max_length=64)),
            ("title", models.CharField(blank=True, max_length=200)),
            ("kind", models.CharField(default="llm", max_length=20)),
            (
                "mode",
                models.CharField(
                    blank=True,
                    choices=[("chat", "Chat"), ("task", "Task"), ("single_turn", "Single Turn")],
                    max_length=20,
                ),
            ),
            ("description", models.TextField(blank=True)),
            ("model", models.CharField(blank=True, max_length=200)),
            ("instruction", models.TextField(blank=True)),
            ("settings", agents_app.models.fields.JSONTextField(default=dict)),
            ("shelved", agents_app.models.fields.JSONTextField(default=dict)),
            ("unapplied", agents_app.models.fields.JSONTextField(default=dict)),
            (
                "team",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="agents", to="agents_app.team"
                ),
            ),
            ("removed_at", models.PositiveIntegerField(blank=True, null=True)),
        ],
        options={
            "ordering": ["position"],
            "constraints": [
                models.UniqueConstraint(
                    condition=models.Q(("removed_at", None)),
                    fields=("team", "name"),
                    name="one_agent_per_name",
                )
            ],
        },
    ),
    migrations.CreateModel(
        name="AgentFigures",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("team", models.BigIntegerField(null=True)),
            ("version", models.PositiveIntegerField(default=0)),
            ("started", models.BigIntegerField(default=0)),
            ("model_calls", models.BigIntegerField()),
            ("tokens", models.BigIntegerField()),
            ("cost", models.FloatField()),
            ("unpriced", models.PositiveSmallIntegerField()),
            ("times", models.TextField(null=True)),
            ("agent", models.CharField(max_length=64)),
            ("runs", models.PositiveIntegerField()),
            ("model_seconds", models.FloatField()),
            ("tool_seconds", models.FloatField()),
            (
                "session",
                models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="agents",
                    to="agents_app.session",
                ),
            ),
        ],
        options={
            "indexes": [
                models.Index(
                    fields=[
                        "team",
                        "agent",
                        "started",
                        "runs",
                        "model_calls",
                        "tokens",
                        "cost",
                        "unpriced",
                        "model_seconds",
                        "tool_seconds",
                        "times",
                    ],
                    name="figures_by_agent",
                )
            ],
            "constraints": [models.UniqueConstraint(fields=("session", "agent"), name="one_row_per_agent")],
        },
    ),
    migrations.CreateModel(
        name="Attempt",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("arm", models.CharField(max_length=100)),
            ("fork_at", models.PositiveIntegerField(blank=True, null=True)),
            (
                "outcome",
                models.CharField(
                    choices=[
                        ("waiting", "Waiting"),
                        ("running", "Running"),
                        ("passed", "Passed"),
                        ("failed", "Failed"),
                        ("error", "Error"),
                        ("cancelled", "Cancelled"),
                    ],
                    default="waiting",
                    max_length=16,
                ),
            ),
            ("results", agents_app.models.fields.JSONTextField(default=list)),
            ("answer", models.TextField(blank=True)),
            ("seconds", models.FloatField(default=0)),
            ("cost", models.FloatField(default=0)),
            ("judge_cost", models.FloatField(default=0)),
            ("is_priced", models.BooleanField(default=True)),
            ("is_judge_priced", models.BooleanField(default=True)),
            (
                "origin",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="+",
                    to="agents_app.session",
                ),
            ),
            (
                "session",
                models.OneToOneField(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="attempt",
                    to="agents_app.session",
                ),
            ),
            (
                "version",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.teamversion"
                ),
            ),
            (
                "experiment",
                models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="attempts",
                    to="agents_app.experiment",
                ),
            ),
            (
                "case",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="attempts",
                    to="agents_app.experimentcase",
                ),
            ),
        ],
        options={
            "ordering": ["pk"],
            "indexes": [models.Index(fields=["experiment", "outcome", "id"], name="attempts_by_outcome")],
        },
    ),
    migrations.CreateModel(
        name="Blob",
        fields=[
            ("hash", models.CharField(max_length=64, primary_key=True, serialize=False)),
            ("data", models.BinaryField()),
        ],
    ),
    migrations.CreateModel(
        name="CallSlot",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("connection", models.CharField(db_index=True, max_length=100)),
            ("token", models.UUIDField(unique=True)),
            ("expires", models.DateTimeField()),
        ],
    ),
    migrations.CreateModel(
        name="Cancellation",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("session", models.UUIDField()),
            ("agent", models.CharField(max_length=64)),
            ("handle", agents_app.models.fields.JSONTextField(default=dict)),
            (
                "version",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents_app.teamversion"
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="CaseBlob",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            (
                "blob",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.blob"
                ),
            ),
            (
                "case",
                models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="blobs",
                    to="agents_app.evalcase",
                ),
            ),
        ],
        options={
            "constraints": [models.UniqueConstraint(fields=("case", "blob"), name="one_blob_per_case")],
        },
    ),
    migrations.CreateModel(
        name="Checkpoint",
        fields=[
            (
                "pk",
                models.CompositePrimaryKey(
                    "session", "seq", blank=True, editable=False, primary_key=True, serialize=False
                ),
            ),
            ("seq", models.PositiveIntegerField()),
            ("checksum", models.PositiveBigIntegerField()),
            ("data", models.BinaryField()),
            (
                "session",
                models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="+",
                    to="agents_app.session",
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="Connection",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("name", models.CharField(max_length=100, unique=True)),
            ("provider", models.CharField(max_length=40)),
            ("model", models.CharField(max_length=200)),
            ("address", models.CharField(blank=True, max_length=500)),
            ("sealed_key", models.TextField(blank=True, editable=False)),
            ("parameters", agents_app.models.fields.JSONTextField(default=dict, editable=False)),
            ("timeout", models.PositiveIntegerField(blank=True, null=True)),
            ("input_price", models.FloatField(blank=True, null=True)),
            ("output_price", models.FloatField(blank=True, null=True)),
            ("context_size", models.PositiveIntegerField(blank=True, null=True)),
            (
                "fallback",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="+",
                    to="agents_app.connection",
                ),
            ),
            ("cache_read_price", models.FloatField(blank=True, null=True)),
            ("cache_write_price", models.FloatField(blank=True, null=True)),
            ("max_concurrent_calls", models.PositiveIntegerField(blank=True, null=True)),
        ],
        options={
            "ordering": ["name"],
        },
    ),
    migrations.CreateModel(
        name="Delivery",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("uuid", models.UUIDField(default=uuid.uuid4)),
            ("type", models.CharField(max_length=32)),
            ("payload", agents_app.models.fields.JSONTextField()),
            ("created", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ("due", models.DateTimeField(default=django.utils.timezone.now, null=True)),
            ("failures", models.PositiveSmallIntegerField(default=0)),
            ("attempts", agents_app.models.fields.JSONTextField(default=list)),
            (
                "session",
                models.ForeignKey(
                    null=True,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="deliveries",
                    to="agents_app.session",
                ),
            ),
            (
                "webhook",
                models.ForeignKey(
                    db_constraint=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="deliveries",
                    to="agents_app.webhook",
                ),
            ),
        ],
        options={
            "indexes": [
                models.Index(
                    condition=models.Q(("due__isnull", False)),
                    fields=["webhook", "due"],
                    name="deliveries_due",
                )
            ],
        },
    ),
    migrations.CreateModel(
        name="Diagnosis",
        fields=[
            (
                "experiment",
                models.OneToOneField(
                    on_delete=django.db.models.deletion.CASCADE,
                    primary_key=True,
                    related_name="diagnosis",
                    serialize=False,
                    to="agents_app.experiment",
                ),
            ),
            ("head", models.PositiveIntegerField()),
            ("reference_model", models.CharField(blank=True, max_length=200)),
            ("max_forks", models.PositiveSmallIntegerField()),
            ("stored_steps", agents_app.models.fields.JSONTextField(default=list)),
            ("stored_conclusion", agents_app.models.fields.JSONTextField(default=dict)),
            (
                "session",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="diagnoses",
                    to="agents_app.session",
                ),
            ),
            (
                "version",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.teamversion"
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="DraftStep",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("revision", models.PositiveIntegerField()),
            ("label", models.CharField(max_length=200)),
            ("merge_key", models.CharField(blank=True, max_length=200)),
            ("is_undone", models.BooleanField(default=False)),
            ("size", models.PositiveIntegerField()),
            ("snapshot", agents_app.models.fields.JSONTextField()),
            (
                "team",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="agents_app.team"
                ),
            ),
        ],
        options={
            "ordering": ["pk"],
        },
    ),
    migrations.CreateModel(
        name="EvalCase",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("name", models.CharField(max_length=200)),
            ("document", agents_app.models.fields.JSONTextField()),
            (
                "session",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="eval_cases",
                    to="agents_app.session",
                ),
            ),
            (
                "eval_set",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="agents_app.evalset"
                ),
            ),
        ],
        options={
            "ordering": ["pk"],
            "abstract": False,
        },
    ),
    migrations.CreateModel(
        name="EvalRun",
        fields=[
            (
                "experiment",
                models.OneToOneField(
                    on_delete=django.db.models.deletion.CASCADE,
                    primary_key=True,
                    related_name="eval_run",
                    serialize=False,
                    to="agents_app.experiment",
                ),
            ),
            ("repeat", models.PositiveSmallIntegerField(default=1)),
            ("model", models.CharField(blank=True, max_length=200)),
            ("baseline_model", models.CharField(blank=True, max_length=200)),
            ("verdict", models.CharField(blank=True, max_length=16)),
            (
                "baseline_version",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.PROTECT,
                    related_name="+",
                    to="agents_app.teamversion",
                ),
            ),
            (
                "eval_set",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="runs",
                    to="agents_app.evalset",
                ),
            ),
            (
                "version",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.teamversion"
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="EvalSet",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("name", models.CharField(max_length=200)),
            ("created", models.DateTimeField(auto_now_add=True)),
            (
                "team",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="eval_sets",
                    to="agents_app.team",
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="Event",
        fields=[
            (
                "pk",
                models.CompositePrimaryKey(
                    "session", "seq", blank=True, editable=False, primary_key=True, serialize=False
                ),
            ),
            ("seq", models.PositiveIntegerField()),
            ("time", models.DateTimeField()),
            ("type", models.CharField(max_length=64)),
            ("agent", models.CharField(blank=True, max_length=64)),
            ("frame", models.PositiveIntegerField(blank=True, null=True)),
            ("payload", models.TextField()),
            (
                "session",
                models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="events",
                    to="agents_app.session",
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="EventExcerpt",
        fields=[
            (
                "pk",
                models.CompositePrimaryKey(
                    "session", "seq", blank=True, editable=False, primary_key=True, serialize=False
                ),
            ),
            ("seq", models.PositiveIntegerField()),
            ("time", models.DateTimeField()),
            ("agent", models.CharField(max_length=64)),
            ("payload", models.TextField()),
            (
                "session",
                models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="+",
                    to="agents_app.session",
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="Experiment",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("kind", models.CharField(choices=[("eval", "Eval"), ("diagnosis", "Diagnosis")], max_length=16)),
            ("judge", models.CharField(blank=True, max_length=200)),
            ("concurrency", models.PositiveSmallIntegerField(default=4)),
            ("max_cost", models.FloatField(blank=True, null=True)),
            ("worker", models.CharField(blank=True, max_length=200)),
            (
                "status",
                models.CharField(
                    choices=[("running", "Running"), ("done", "Done"), ("cancelled", "Cancelled")],
                    db_index=True,
                    default="running",
                    max_length=16,
                ),
            ),
            (
                "cancelled_by",
                models.CharField(
                    blank=True,
                    choices=[
                        ("user", "It was cancelled."),
                        ("cost_limit", "It reached its cost limit."),
                        ("team_deleted", "Its team was deleted."),
                        ("restored", "It was still running when the backup that was restored was made."),
                    ],
                    max_length=16,
                ),
            ),
            ("spent", models.FloatField(default=0)),
            ("revision", models.PositiveIntegerField(default=0)),
            ("created", models.DateTimeField(auto_now_add=True)),
            ("ended", models.DateTimeField(blank=True, null=True)),
            (
                "owner",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.PROTECT,
                    related_name="+",
                    to=settings.AUTH_USER_MODEL,
                ),
            ),
            (
                "team",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.PROTECT,
                    related_name="experiments",
                    to="agents_app.team",
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="ExperimentBlob",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            (
                "blob",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.blob"
                ),
            ),
            (
                "experiment",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents_app.experiment"
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="ExperimentCase",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("name", models.CharField(max_length=200)),
            ("document", agents_app.models.fields.JSONTextField()),
            (
                "experiment",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="cases",
                    to="agents_app.experiment",
                ),
            ),
            (
                "source",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="+",
                    to="agents_app.evalcase",
                ),
            ),
        ],
        options={
            "ordering": ["pk"],
            "abstract": False,
        },
    ),
    migrations.CreateModel(
        name="Extraction",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("type", models.CharField(max_length=100)),
            ("pages", agents_app.models.fields.JSONTextField(default=list)),
            ("error_code", models.CharField(blank=True, max_length=32)),
            ("error", models.TextField(blank=True)),
            (
                "blob",
                models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="extractions",
                    to="agents_app.blob",
                ),
            ),
        ],
        options={
            "constraints": [models.UniqueConstraint(fields=("blob", "type"), name="one_extraction_per_type")],
        },
    ),
    migrations.CreateModel(
        name="IdempotencyKey",
        fields=[
            ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
            ("answer", agents_app.models.fields.JSONTextField()),
            ("created", models.DateTimeField(auto_now_add=True, db_index=True)),
            (
                "session",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="idempotency_keys",
                    to="agents_app.session",
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="LoadedExample",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("name", models.CharField(max_length=200, unique=True)),
        ],
    ),
    migrations.CreateModel(
        name="McpListing",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("server", models.CharField(max_length=200, unique=True)),
            ("tools", agents_app.models.fields.JSONTextField(default=list)),
        ],
    ),
    migrations.CreateModel(
        name="McpServer",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("sealed_headers", models.TextField(blank=True, editable=False)),
            ("name", models.CharField(max_length=100, unique=True)),
            ("url", models.CharField(max_length=2000)),
            ("headers", agents_app.models.fields.JSONTextField(default=dict)),
            ("secret_headers", agents_app.models.fields.JSONTextField(default=list)),
        ],
        options={
            "ordering": ["name"],
        },
    ),
    migrations.CreateModel(
        name="McpSession",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("server", models.CharField(max_length=200)),
            ("sealed", models.TextField(blank=True, editable=False)),
            (
                "session",
                models.ForeignKey(
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="mcp_sessions",
                    to="agents_app.session",
                ),
            ),
        ],
        options={
            "indexes": [
                models.Index(
                    condition=models.Q(("sealed", ""), _negated=True),
                    fields=["session"],
                    name="open_mcp_sessions",
                )
            ],
            "constraints": [
                models.UniqueConstraint(fields=("session", "server"), name="one_mcp_session_per_server")
            ],
        },
    ),
    migrations.CreateModel(
        name="Memory",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("person", models.CharField(blank=True, max_length=100)),
            ("delegate", models.CharField(max_length=64)),
            ("request", models.TextField()),
            ("answer", models.TextField()),
            (
                "session",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="memories",
                    to="agents_app.session",
                ),
            ),
            (
                "team",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="memories", to="agents_app.team"
                ),
            ),
            ("end_user", models.CharField(blank=True, db_default="", default="", max_length=256)),
        ],
        options={
            "indexes": [models.Index(fields=["team", "person", "end_user"], name="memories_by_user")],
        },
    ),
    migrations.CreateModel(
        name="Person",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("password", models.CharField(max_length=128, verbose_name="password")),
            ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
            (
                "username",
                models.CharField(
                    error_messages={"unique": "There is already an account with this name."},
                    max_length=100,
                    unique=True,
                    validators=[
                        django.contrib.auth.validators.UnicodeUsernameValidator(
                            message="Use letters, digits and @ . + - _, with no spaces."
                        )
                    ],
                    verbose_name="name",
                ),
            ),
            (
                "role",
                models.PositiveSmallIntegerField(
                    choices=[
                        (5, "Chat user"),
                        (1, "Viewer"),
                        (4, "Approver"),
                        (2, "Builder"),
                        (3, "Administrator"),
                    ],
                    default=2,
                ),
            ),
            ("is_active", models.BooleanField(default=True)),
            ("times_disabled", models.PositiveIntegerField(default=0)),
            ("created", models.DateTimeField(auto_now_add=True)),
        ],
        options={
            "ordering": [django.db.models.functions.text.Lower("username")],
            "constraints": [
                models.UniqueConstraint(
                    django.db.models.functions.text.Lower("username"),
                    name="one_person_per_name",
                    violation_error_message="There is already an account with this name.",
                )
            ],
        },
    ),
    migrations.CreateModel(
        name="Problem",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("team", models.BigIntegerField(null=True)),
            ("version", models.PositiveIntegerField(default=0)),
            ("started", models.BigIntegerField(default=0)),
            ("seq", models.PositiveIntegerField()),
            ("time", models.DateTimeField()),
            (
                "kind",
                models.CharField(
                    choices=[
                        ("turn_failed", "Turn failed"),
                        ("tool_error", "Tool error"),
                        ("delegate_failed", "Delegate failed"),
                        ("model_fallback", "Model fallback"),
                        ("invalid_output", "Invalid output"),
                        ("guard", "Blocked"),
                        ("limit", "Limit reached"),
                        ("rejected", "Rejected"),
                        ("loop_exhausted", "Loop ran out"),
                        ("history_trimmed", "History trimmed"),
                        ("rated_down", "Rated down"),
                    ],
                    max_length=16,
                ),
            ),
            ("agent", models.CharField(max_length=64)),
            ("text", models.TextField()),
            ("cause", models.TextField()),
            ("fingerprint", models.CharField(max_length=16)),
            ("is_consequence", models.BooleanField(default=False)),
            (
                "session",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="problems",
                    to="agents_app.session",
                ),
            ),
        ],
        options={
            "indexes": [
                models.Index(fields=["kind", "session"], name="problems_by_kind"),
                models.Index(fields=["fingerprint", "session"], name="problems_by_cause"),
                models.Index(
                    fields=[
                        "team",
                        "started",
                        "version",
                        "fingerprint",
                        "agent",
                        "kind",
                        "is_consequence",
                        "session",
                    ],
                    name="problems_by_start",
                ),
                models.Index(
                    fields=["fingerprint", "team", "version", "started"], name="problems_by_version"
                ),
            ],
        },
    ),
    migrations.CreateModel(
        name="Proposal",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("request", models.TextField()),
            ("model", models.CharField(max_length=200)),
            ("base", agents_app.models.fields.JSONTextField(default=dict)),
            (
                "status",
                models.CharField(
                    choices=[
                        ("working", "Working"),
                        ("ready", "Ready"),
                        ("failed", "Failed"),
                        ("cancelled", "Cancelled"),
                    ],
                    default="working",
                    max_length=20,
                ),
            ),
            ("attempt", models.PositiveSmallIntegerField(default=1)),
            ("activity", models.TextField(blank=True)),
            ("heartbeat", models.DateTimeField(auto_now_add=True)),
            ("tokens", models.PositiveBigIntegerField(default=0)),
            ("cost", models.FloatField(blank=True, null=True)),
            ("document", agents_app.models.fields.JSONTextField(default=dict)),
            ("summary", models.TextField(blank=True)),
            ("error", models.TextField(blank=True)),
            ("problems", agents_app.models.fields.JSONTextField(default=list)),
            (
                "owner",
                models.ForeignKey(
                    null=True,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="proposals",
                    to=settings.AUTH_USER_MODEL,
                ),
            ),
            (
                "team",
                models.ForeignKey(
                    null=True,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="proposals",
                    to="agents_app.team",
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="Publication",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("is_rollback", models.BooleanField(default=False)),
            ("by", models.CharField(blank=True, max_length=150)),
            ("created", models.DateTimeField(auto_now_add=True)),
            (
                "team",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="publications",
                    to="agents_app.team",
                ),
            ),
            (
                "version",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.PROTECT,
                    related_name="+",
                    to="agents_app.teamversion",
                ),
            ),
        ],
        options={
            "ordering": ["-pk"],
        },
    ),
    migrations.CreateModel(
        name="Rating",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("seq", models.PositiveIntegerField()),
            ("agent", models.CharField(max_length=64)),
            ("by", models.CharField(blank=True, max_length=100)),
            ("is_up", models.BooleanField()),
            ("note", models.TextField(blank=True)),
            ("updated", models.DateTimeField(auto_now=True)),
            (
                "session",
                models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="ratings",
                    to="agents_app.session",
                ),
            ),
        ],
        options={
            "constraints": [
                models.UniqueConstraint(fields=("session", "seq", "by"), name="one_rating_per_user")
            ],
        },
    ),
    migrations.CreateModel(
        name="RemoteKey",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("address", models.CharField(max_length=500, unique=True)),
            ("header", models.CharField(blank=True, max_length=100)),
            ("sealed", models.TextField(editable=False)),
        ],
    ),
    migrations.CreateModel(
        name="Schedule",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("cron", models.CharField(max_length=200)),
            ("timezone", models.CharField(max_length=200)),
            ("message", models.TextField()),
            ("next_time", models.DateTimeField(blank=True, db_index=True, null=True)),
            (
                "team",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="schedules",
                    to="agents_app.team",
                ),
            ),
        ],
        options={
            "ordering": ["pk"],
        },
    ),
    migrations.CreateModel(
        name="ScheduleRun",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("due", models.DateTimeField(blank=True, null=True)),
            ("created", models.DateTimeField(default=django.utils.timezone.now)),
            (
                "outcome",
                models.CharField(
                    choices=[("started", "Started"), ("skipped", "Skipped"), ("failed", "Failed")],
                    max_length=16,
                ),
            ),
            ("reason", models.TextField(blank=True)),
            ("count", models.PositiveIntegerField(default=1)),
            (
                "schedule",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="agents_app.schedule"
                ),
            ),
            (
                "session",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="schedule_runs",
                    to="agents_app.session",
                ),
            ),
        ],
        options={
            "ordering": ["-pk"],
        },
    ),
    migrations.CreateModel(
        name="SearchSegment",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("is_closed", models.BooleanField(default=False)),
            ("next_seq", models.PositiveIntegerField(default=0)),
            ("next_passage", models.PositiveIntegerField(default=0)),
            ("terms", models.TextField()),
            ("passages", agents_app.models.fields.JSONTextField()),
            (
                "session",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="segments",
                    to="agents_app.session",
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="Session",
        fields=[
            ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
            ("title", models.CharField(blank=True, max_length=200)),
            (
                "source",
                models.CharField(
                    choices=[
                        ("started", "Started"),
                        ("forked", "Forked"),
                        ("imported", "Imported"),
                        ("eval", "Eval"),
                    ],
                    default="started",
                    max_length=16,
                ),
            ),
            ("forked_at", models.PositiveIntegerField(blank=True, null=True)),
            ("created", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
            ("head", models.PositiveIntegerField(default=0)),
            ("updated", models.DateTimeField(auto_now_add=True)),
            (
                "status",
                models.CharField(
                    choices=[
                        ("idle", "Idle"),
                        ("running", "Running"),
                        ("waiting", "Waiting"),
                        ("failed", "Failed"),
                        ("stopped", "Stopped"),
                    ],
                    default="idle",
                    max_length=16,
                ),
            ),
            ("pending_count", models.PositiveIntegerField(default=0)),
            ("summary", agents_app.models.fields.JSONTextField(default=dict)),
            ("state", agents_app.models.fields.JSONTextField(default=dict)),
            ("lease_owner", models.CharField(blank=True, max_length=200)),
            ("lease_epoch", models.PositiveIntegerField(default=0)),
            ("lease_until", models.DateTimeField(blank=True, null=True)),
            (
                "origin",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="forks",
                    to="agents_app.session",
                ),
            ),
            (
                "owner",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.PROTECT,
                    related_name="sessions",
                    to=settings.AUTH_USER_MODEL,
                ),
            ),
            (
                "version",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.PROTECT,
                    related_name="sessions",
                    to="agents_app.teamversion",
                ),
            ),
            ("is_set_aside", models.BooleanField(db_default=False, default=False)),
            ("cost", models.FloatField(db_default=0, default=0)),
            ("index_version", models.PositiveSmallIntegerField(db_default=0, default=0)),
            ("is_driven", models.BooleanField(db_default=False, default=False)),
            ("preview", models.TextField(blank=True, db_default="", default="")),
            ("running_seconds", models.FloatField(db_default=0, default=0)),
            ("search_due", models.DateTimeField(blank=True, null=True)),
            ("end_user", models.CharField(blank=True, db_default="", default="", max_length=256)),
            ("is_anonymous", models.BooleanField(db_default=False, default=False)),
            ("is_chat", models.BooleanField(db_default=False, default=False)),
            ("metadata", agents_app.models.fields.JSONTextField(db_default={}, default=dict)),
            (
                "token",
                models.ForeignKey(
                    blank=True,
                    db_constraint=False,
                    db_index=False,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="sessions",
                    to="agents_app.token",
                ),
            ),
            ("user_title", models.CharField(blank=True, db_default="", default="", max_length=200)),
        ],
        options={
            "indexes": [
                models.Index(fields=["status", "updated"], name="sessions_by_status"),
                models.Index(
                    condition=models.Q(("pending_count__gt", 0)), fields=["updated"], name="sessions_that_ask"
                ),
                models.Index(
                    condition=models.Q(("is_set_aside", True)), fields=["updated"], name="sessions_set_aside"
                ),
                models.Index(fields=["index_version", "updated"], name="sessions_to_index"),
                models.Index(
                    fields=["updated", "id", "source", "status", "version", "created", "cost"],
                    name="sessions_by_activity",
                ),
                models.Index(
                    fields=["created", "id", "source", "status", "version", "cost"], name="sessions_by_start"
                ),
                models.Index(
                    fields=["cost", "updated", "id", "source", "status", "version", "created"],
                    name="sessions_by_cost",
                ),
                models.Index(
                    fields=[
                        "running_seconds",
                        "updated",
                        "id",
                        "source",
                        "status",
                        "version",
                        "created",
                        "cost",
                    ],
                    name="sessions_by_duration",
                ),
                models.Index(
                    condition=models.Q(("search_due__isnull", False)),
                    fields=["search_due"],
                    name="sessions_search_due",
                ),
                models.Index(
                    condition=models.Q(("is_driven", True)), fields=["updated"], name="sessions_driven"
                ),
                models.Index(fields=["end_user"], name="sessions_by_end_user"),
                models.Index(
                    condition=models.Q(("token__isnull", False)),
                    fields=["token", "updated"],
                    name="sessions_of_token",
                ),
                models.Index(
                    condition=models.Q(("is_chat", True)),
                    fields=["owner", "updated"],
                    name="sessions_in_chat",
                ),
            ],
        },
    ),
    migrations.CreateModel(
        name="SessionBlob",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("size", models.PositiveIntegerField()),
            (
                "blob",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.blob"
                ),
            ),
            (
                "session",
                models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="blobs",
                    to="agents_app.session",
                ),
            ),
        ],
        options={
            "constraints": [models.UniqueConstraint(fields=("session", "blob"), name="one_blob_per_session")],
        },
    ),
    migrations.CreateModel(
        name="SessionFigures",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("team", models.BigIntegerField(null=True)),
            ("version", models.PositiveIntegerField(default=0)),
            ("started", models.BigIntegerField(default=0)),
            ("model_calls", models.BigIntegerField()),
            ("tokens", models.BigIntegerField()),
            ("cost", models.FloatField()),
            ("unpriced", models.PositiveSmallIntegerField()),
            ("times", models.TextField(null=True)),
            ("input_tokens", models.BigIntegerField()),
            ("cached_tokens", models.BigIntegerField()),
            (
                "session",
                models.OneToOneField(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="figures",
                    to="agents_app.session",
                ),
            ),
            ("user", models.BigIntegerField(null=True)),
        ],
        options={
            "indexes": [
                models.Index(
                    fields=[
                        "team",
                        "started",
                        "version",
                        "model_calls",
                        "tokens",
                        "cost",
                        "unpriced",
                        "input_tokens",
                        "cached_tokens",
                        "times",
                    ],
                    name="figures_by_start",
                ),
                models.Index(
                    condition=models.Q(("user__isnull", False)),
                    fields=["team", "started", "user"],
                    name="figures_by_user",
                ),
            ],
        },
    ),
    migrations.CreateModel(
        name="SharedValue",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("person", models.CharField(blank=True, max_length=100)),
            ("key", models.TextField()),
            ("digest", models.CharField(max_length=64)),
            ("value", agents_app.models.fields.JSONTextField()),
            (
                "team",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="shared_values",
                    to="agents_app.team",
                ),
            ),
            ("end_user", models.CharField(blank=True, db_default="", default="", max_length=256)),
        ],
        options={
            "constraints": [
                models.UniqueConstraint(
                    fields=("team", "person", "end_user", "digest"), name="one_value_per_key"
                )
            ],
        },
    ),
    migrations.CreateModel(
        name="SignInAttempt",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("name", models.CharField(db_index=True, max_length=64)),
            ("address", models.CharField(db_index=True, max_length=64)),
            ("time", models.DateTimeField(auto_now_add=True, db_index=True)),
        ],
    ),
    migrations.CreateModel(
        name="Skill",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("name", models.CharField(max_length=64)),
            ("owner", models.CharField(blank=True, max_length=200)),
            (
                "status",
                models.CharField(
                    choices=[("draft", "Draft"), ("approved", "Approved"), ("deprecated", "Deprecated")],
                    default="draft",
                    max_length=20,
                ),
            ),
            ("loads", models.PositiveBigIntegerField(default=0)),
            ("number", models.PositiveIntegerField(default=0)),
            ("hash", models.CharField(max_length=64)),
            ("description", models.TextField()),
            ("updated", models.DateTimeField(auto_now=True)),
            ("deleted", models.DateTimeField(blank=True, null=True)),
        ],
        options={
            "ordering": ["name"],
            "constraints": [
                models.UniqueConstraint(
                    condition=models.Q(("deleted", None)), fields=("name",), name="one_skill_per_name"
                )
            ],
        },
    ),
    migrations.CreateModel(
        name="SkillFile",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("path", models.CharField(max_length=200)),
            ("blob", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="agents_app.blob")),
            (
                "version",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="files",
                    to="agents_app.skillversion",
                ),
            ),
        ],
        options={
            "constraints": [models.UniqueConstraint(fields=("version", "path"), name="one_file_per_path")],
        },
    ),
    migrations.CreateModel(
        name="SkillIndex",
        fields=[
            ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
            ("skill_name", models.CharField(max_length=64)),
            ("skill_hash", models.CharField(max_length=64)),
            ("files", models.PositiveIntegerField()),
            ("files_read", models.PositiveIntegerField(default=0)),
            ("pages", models.PositiveIntegerField(default=0)),
            ("problems", agents_app.models.fields.JSONTextField(default=list)),
            ("created", models.DateTimeField(auto_now_add=True)),
            ("finished", models.DateTimeField(blank=True, db_index=True, null=True)),
            ("lease_owner", models.UUIDField(blank=True, null=True)),
            ("lease_until", models.DateTimeField(blank=True, null=True)),
        ],
    ),
    migrations.CreateModel(
        name="SkillIndexPart",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("number", models.PositiveIntegerField()),
            ("data", models.BinaryField()),
            (
                "index",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="parts",
                    to="agents_app.skillindex",
                ),
            ),
        ],
        options={
            "constraints": [
                models.UniqueConstraint(fields=("index", "number"), name="one_index_part_per_number")
            ],
        },
    ),
    migrations.CreateModel(
        name="SkillVersion",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("number", models.PositiveIntegerField(blank=True, null=True)),
            ("hash", models.CharField(db_index=True, max_length=64)),
            ("created", models.DateTimeField(auto_now_add=True)),
            (
                "skill",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.PROTECT,
                    related_name="versions",
                    to="agents_app.skill",
                ),
            ),
        ],
        options={
            "constraints": [
                models.UniqueConstraint(fields=("skill", "number"), name="one_skill_version_per_number")
            ],
        },
    ),
    migrations.CreateModel(
        name="Tag",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("name", models.CharField(max_length=64)),
            (
                "session",
                models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="tags",
                    to="agents_app.session",
                ),
            ),
        ],
        options={
            "ordering": ["name"],
            "indexes": [models.Index(fields=["name", "session"], name="tags_by_name")],
            "constraints": [models.UniqueConstraint(fields=("session", "name"), name="one_tag_per_name")],
        },
    ),
    migrations.CreateModel(
        name="Team",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("name", models.CharField(max_length=200)),
            ("description", models.TextField(blank=True)),
            ("root", models.CharField(max_length=64)),
            ("model", models.CharField(blank=True, max_length=200)),
            ("settings", agents_app.models.fields.JSONTextField(default=dict)),
            ("source", models.TextField(blank=True)),
            ("unapplied", agents_app.models.fields.JSONTextField(default=dict)),
            ("revision", models.PositiveIntegerField(default=0)),
            ("based_on", models.PositiveIntegerField(default=0)),
            ("created", models.DateTimeField(auto_now_add=True)),
            ("updated", models.DateTimeField(auto_now=True)),
            ("deleted", models.DateTimeField(blank=True, null=True)),
            ("slug", models.CharField(db_default="", default="", max_length=64)),
            (
                "published",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.PROTECT,
                    related_name="+",
                    to="agents_app.teamversion",
                ),
            ),
            (
                "required_evals",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="+",
                    to="agents_app.evalset",
                ),
            ),
        ],
        options={
            "constraints": [
                models.UniqueConstraint(
                    condition=models.Q(("deleted", None)), fields=("name",), name="one_team_per_name"
                ),
                models.UniqueConstraint(
                    condition=models.Q(("deleted", None)), fields=("slug",), name="one_team_per_slug"
                ),
            ],
        },
    ),
    migrations.CreateModel(
        name="TeamVersion",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("number", models.PositiveIntegerField(blank=True, null=True)),
            ("document", agents_app.models.fields.JSONTextField()),
            ("created", models.DateTimeField(auto_now_add=True)),
            (
                "team",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.PROTECT, related_name="versions", to="agents_app.team"
                ),
            ),
            ("note", models.CharField(blank=True, max_length=200)),
        ],
        options={
            "constraints": [
                models.UniqueConstraint(fields=("team", "number"), name="one_version_per_number")
            ],
        },
    ),
    migrations.CreateModel(
        name="Throttle",
        fields=[
            ("model", models.CharField(max_length=200, primary_key=True, serialize=False)),
            ("paused_until", models.DateTimeField()),
            ("answered", models.DateTimeField(null=True)),
        ],
    ),
    migrations.CreateModel(
        name="Token",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("name", models.CharField(max_length=100)),
            ("digest", models.CharField(editable=False, max_length=64, unique=True)),
            ("ending", models.CharField(editable=False, max_length=4)),
            ("created", models.DateTimeField(auto_now_add=True)),
            ("last_used", models.DateTimeField(editable=False, null=True)),
            (
                "person",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="tokens",
                    to=settings.AUTH_USER_MODEL,
                ),
            ),
            ("is_run_only", models.BooleanField(db_default=False, default=False)),
            ("teams", models.ManyToManyField(blank=True, related_name="tokens", to="agents_app.team")),
        ],
        options={
            "ordering": ["-created"],
        },
    ),
    migrations.CreateModel(
        name="Tool",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("sealed_headers", models.TextField(blank=True, editable=False)),
            ("name", models.CharField(max_length=64, unique=True)),
            ("definition", agents_app.models.fields.JSONTextField()),
            ("is_limited", models.BooleanField(default=False)),
            ("people", models.ManyToManyField(blank=True, related_name="tools", to=settings.AUTH_USER_MODEL)),
        ],
        options={
            "ordering": ["name"],
        },
    ),
    migrations.CreateModel(
        name="TranscriptDigest",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("digest", models.CharField(max_length=64)),
            ("seq", models.PositiveIntegerField()),
            ("is_logged", models.BooleanField()),
            (
                "session",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="digests",
                    to="agents_app.session",
                ),
            ),
        ],
        options={
            "indexes": [models.Index(fields=["digest"], name="sessions_by_transcript")],
        },
    ),
    migrations.CreateModel(
        name="Trial",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("agent", models.CharField(blank=True, max_length=64)),
            ("digest", models.CharField(max_length=64)),
            (
                "session",
                models.OneToOneField(
                    on_delete=django.db.models.deletion.CASCADE, related_name="trial", to="agents_app.session"
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="TriggerTest",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("should", models.TextField(blank=True)),
            ("should_not", models.TextField(blank=True)),
            ("model", models.CharField(blank=True, max_length=200)),
            ("chooser", models.CharField(blank=True, max_length=100)),
            ("results", agents_app.models.fields.JSONTextField(default=list)),
            ("description", models.TextField(blank=True)),
            ("ran", models.DateTimeField(blank=True, null=True)),
            (
                "agent",
                models.OneToOneField(
                    blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, to="agents_app.agent"
                ),
            ),
            (
                "skill",
                models.OneToOneField(
                    blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, to="agents_app.skill"
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="Webhook",
        fields=[
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("url", models.CharField(max_length=2000)),
            ("events", agents_app.models.fields.JSONTextField(default=list)),
            ("is_enabled", models.BooleanField(default=True)),
            ("sealed", models.TextField(editable=False)),
            ("site", models.TextField()),
            ("created", models.DateTimeField(auto_now_add=True)),
            (
                "team",
                models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="webhooks",
                    to="agents_app.team",
                ),
            ),
        ],
        options={
            "ordering": ["pk"],
        },
    ),
    migrations.CreateModel(
        name="Worker",
        fields=[
            ("name", models.CharField(max_length=200, primary_key=True, serialize=False)),
            ("seen", models.DateTimeField()),
        ],
    ),
]


class Migration(migrations.Migration):
    initial = True

    replaces = [
        ("agents_app", "0001_initial"),
        ("agents_app", "0002_rate_limits_and_mcp_sessions"),
        ("agents_app", "0003_builder"),
        ("agents_app", "0004_finding_sessions_and_evals"),
        ("agents_app", "0005_full_text_index"),
        ("agents_app", "0006_slugs"),
        ("agents_app", "0007_publishing_and_files"),
        ("agents_app", "0008_checkpoints"),
        ("agents_app", "0009_event_excerpts"),
    ]

    operations = [
        CreateModels(MODELS),
        migrations.RunPython(full_text.create_full_text_index, full_text.drop_full_text_index),
    ]
