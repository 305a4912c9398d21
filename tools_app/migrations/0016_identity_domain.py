from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tools_app", "0015_routes_and_lost_state"),
    ]

    operations = [
        migrations.AddField(
            model_name="identity",
            name="domain",
            field=models.CharField(blank=True, db_default="", default="", max_length=255),
        ),
    ]
