from django.db import models


class IndexedPage(models.Model):
    """A page of the handbook. `batch_index_docs` writes these rows, and `search_docs` reads them."""

    context_id = models.CharField(max_length=64)
    slug = models.SlugField()
    title = models.CharField(max_length=200)
    text = models.TextField()

    class Meta:
        ordering = ("context_id", "slug")
        constraints = (models.UniqueConstraint(fields=["context_id", "slug"], name="exulu_demo_page_once"),)

    def __str__(self) -> str:
        return self.title


class Refund(models.Model):
    """One row for each refund or credit. Nothing here is unique, so a second run would show."""

    order_id = models.CharField("order", max_length=64)
    amount = models.DecimalField(max_digits=8, decimal_places=2)
    reason = models.CharField(max_length=200, blank=True)
    call_id = models.UUIDField("call", null=True)  # The shop's API isn't told which call it serves.
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.amount} EUR on {self.order_id}"


class Reservation(models.Model):
    """Stock that the warehouse has put aside."""

    sku = models.CharField(max_length=32)
    quantity = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"{self.quantity} of {self.sku}"
