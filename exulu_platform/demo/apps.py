from django.apps import AppConfig


class DemoConfig(AppConfig):
    name = "exulu_platform.demo"
    label = "exulu_demo"
    verbose_name = "Demo shop"

    def ready(self) -> None:
        from exulu_platform.demo import erasure  # noqa: F401 - it registers a receiver
