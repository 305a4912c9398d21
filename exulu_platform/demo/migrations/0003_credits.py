from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exulu_demo", "0002_reservation"),
    ]

    operations = [
        migrations.AlterField(
            model_name="refund",
            name="call_id",
            field=models.UUIDField(null=True, verbose_name="call"),
        ),
    ]
