from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0002_rate_limits_and_mcp_sessions"),
    ]

    operations = [
        migrations.AlterField(
            model_name="agent",
            name="kind",
            field=models.CharField(default="llm", max_length=20),
        ),
    ]
