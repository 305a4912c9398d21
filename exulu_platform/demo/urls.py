from django.urls import path

from exulu_platform.demo import views, warehouse

urlpatterns = [
    path("catalog/prices/<str:sku>", views.price),
    path("catalog/products", views.products),
    path("reservations/<str:sku>", views.reservations),
    path("customers/<str:customer_id>", views.customer),
    path("credits", views.credit),
    path("openapi.yaml", views.document),
    path("calendar/events", views.events),
    path("docs/<slug:slug>", views.page),
    path("warehouse/mcp", warehouse.serve),
]
