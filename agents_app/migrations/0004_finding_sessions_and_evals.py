import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import agents_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0003_builder"),
    ]

    operations = [
        migrations.CreateModel(
            name="AgentFigures",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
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
            ],
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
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
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Experiment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(choices=[("eval", "Eval"), ("diagnosis", "Diagnosis")], max_length=16),
                ),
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
            ],
        ),
        migrations.CreateModel(
            name="EvalCase",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("document", agents_app.models.fields.JSONTextField()),
            ],
            options={
                "ordering": ["pk"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="EvalSet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("created", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="ExperimentCase",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("document", agents_app.models.fields.JSONTextField()),
            ],
            options={
                "ordering": ["pk"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Problem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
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
            ],
        ),
        migrations.CreateModel(
            name="Rating",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seq", models.PositiveIntegerField()),
                ("agent", models.CharField(max_length=64)),
                ("by", models.CharField(blank=True, max_length=100)),
                ("is_up", models.BooleanField()),
                ("note", models.TextField(blank=True)),
                ("updated", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.CreateModel(
            name="SearchSegment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_closed", models.BooleanField(default=False)),
                ("next_seq", models.PositiveIntegerField(default=0)),
                ("next_passage", models.PositiveIntegerField(default=0)),
                ("terms", models.TextField()),
                ("passages", agents_app.models.fields.JSONTextField()),
            ],
        ),
        migrations.CreateModel(
            name="SessionFigures",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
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
            ],
        ),
        migrations.CreateModel(
            name="Tag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.RemoveField(
            model_name="session",
            name="failed_turns",
        ),
        migrations.RemoveField(
            model_name="session",
            name="shares",
        ),
        migrations.AddField(
            model_name="session",
            name="cost",
            field=models.FloatField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="index_version",
            field=models.PositiveSmallIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="is_driven",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="session",
            name="preview",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="session",
            name="running_seconds",
            field=models.FloatField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="search_due",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="session",
            name="created",
            field=models.DateTimeField(default=django.utils.timezone.now, editable=False),
        ),
        migrations.AlterField(
            model_name="session",
            name="source",
            field=models.CharField(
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
        migrations.AlterField(
            model_name="session",
            name="updated",
            field=models.DateTimeField(auto_now_add=True),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["index_version", "updated"], name="sessions_to_index"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["updated", "id", "source", "status", "version", "created", "cost"],
                name="sessions_by_activity",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["created", "id", "source", "status", "version", "cost"], name="sessions_by_start"
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["cost", "updated", "id", "source", "status", "version", "created"],
                name="sessions_by_cost",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["running_seconds", "updated", "id", "source", "status", "version", "created", "cost"],
                name="sessions_by_duration",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                condition=models.Q(("search_due__isnull", False)),
                fields=["search_due"],
                name="sessions_search_due",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                condition=models.Q(("is_driven", True)), fields=["updated"], name="sessions_driven"
            ),
        ),
        migrations.AddField(
            model_name="agentfigures",
            name="session",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="agents",
                to="agents_app.session",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="origin",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="agents_app.session",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="session",
            field=models.OneToOneField(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="attempt",
                to="agents_app.session",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.teamversion"
            ),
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
            ],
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
            ],
        ),
        migrations.AddField(
            model_name="experiment",
            name="owner",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="experiments", to="agents_app.team"
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="experiment",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="attempts",
                to="agents_app.experiment",
            ),
        ),
        migrations.AddField(
            model_name="evalcase",
            name="session",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="eval_cases",
                to="agents_app.session",
            ),
        ),
        migrations.AddField(
            model_name="evalset",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="eval_sets", to="agents_app.team"
            ),
        ),
        migrations.AddField(
            model_name="evalcase",
            name="eval_set",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="agents_app.evalset"
            ),
        ),
        migrations.AddField(
            model_name="experimentcase",
            name="experiment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="agents_app.experiment"
            ),
        ),
        migrations.AddField(
            model_name="experimentcase",
            name="source",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="agents_app.evalcase",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="case",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="attempts",
                to="agents_app.experimentcase",
            ),
        ),
        migrations.AddField(
            model_name="problem",
            name="session",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="problems", to="agents_app.session"
            ),
        ),
        migrations.AddField(
            model_name="rating",
            name="session",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="ratings",
                to="agents_app.session",
            ),
        ),
        migrations.AddField(
            model_name="searchsegment",
            name="session",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="segments", to="agents_app.session"
            ),
        ),
        migrations.AddField(
            model_name="sessionfigures",
            name="session",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="figures", to="agents_app.session"
            ),
        ),
        migrations.AddField(
            model_name="tag",
            name="session",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="tags",
                to="agents_app.session",
            ),
        ),
        migrations.AddIndex(
            model_name="agentfigures",
            index=models.Index(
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
            ),
        ),
        migrations.AddConstraint(
            model_name="agentfigures",
            constraint=models.UniqueConstraint(fields=("session", "agent"), name="one_row_per_agent"),
        ),
        migrations.AddField(
            model_name="diagnosis",
            name="session",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="diagnoses",
                to="agents_app.session",
            ),
        ),
        migrations.AddField(
            model_name="diagnosis",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.teamversion"
            ),
        ),
        migrations.AddField(
            model_name="evalrun",
            name="baseline_version",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="agents_app.teamversion",
            ),
        ),
        migrations.AddField(
            model_name="evalrun",
            name="eval_set",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="runs",
                to="agents_app.evalset",
            ),
        ),
        migrations.AddField(
            model_name="evalrun",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.teamversion"
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["experiment", "outcome", "id"], name="attempts_by_outcome"),
        ),
        migrations.AddIndex(
            model_name="problem",
            index=models.Index(fields=["kind", "session"], name="problems_by_kind"),
        ),
        migrations.AddIndex(
            model_name="problem",
            index=models.Index(fields=["fingerprint", "session"], name="problems_by_cause"),
        ),
        migrations.AddIndex(
            model_name="problem",
            index=models.Index(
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
        ),
        migrations.AddIndex(
            model_name="problem",
            index=models.Index(
                fields=["fingerprint", "team", "version", "started"], name="problems_by_version"
            ),
        ),
        migrations.AddConstraint(
            model_name="rating",
            constraint=models.UniqueConstraint(fields=("session", "seq", "by"), name="one_rating_per_user"),
        ),
        migrations.AddIndex(
            model_name="sessionfigures",
            index=models.Index(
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
        ),
        migrations.AddIndex(
            model_name="tag",
            index=models.Index(fields=["name", "session"], name="tags_by_name"),
        ),
        migrations.AddConstraint(
            model_name="tag",
            constraint=models.UniqueConstraint(fields=("session", "name"), name="one_tag_per_name"),
        ),
    ]
