# A Premium namespace with a queue and a topic, scaled between 1 and 8 messaging units by its CPU.
# It applies unchanged to Azure and to autobus: see docs/api.md.

terraform {
  required_providers {
    azurerm = {
      source  = "registry.terraform.io/hashicorp/azurerm"
      version = "~> 4.74"
    }
  }
}

provider "azurerm" {
  features {}
}

resource "azurerm_resource_group" "shop" {
  name     = "shop"
  location = "East US"
}

resource "azurerm_servicebus_namespace" "orders" {
  name                         = "orders-terraform"
  resource_group_name          = azurerm_resource_group.shop.name
  location                     = azurerm_resource_group.shop.location
  sku                          = "Premium"
  capacity                     = 1
  premium_messaging_partitions = 1

  lifecycle {
    # Autoscale owns the units. Without this, each apply would put them back.
    ignore_changes = [capacity]
  }
}

resource "azurerm_servicebus_queue" "new" {
  name               = "new"
  namespace_id       = azurerm_servicebus_namespace.orders.id
  max_delivery_count = 5
}

resource "azurerm_servicebus_topic" "events" {
  name         = "events"
  namespace_id = azurerm_servicebus_namespace.orders.id
}

resource "azurerm_servicebus_topic_authorization_rule" "shop" {
  name     = "shop"
  topic_id = azurerm_servicebus_topic.events.id
  send     = true
}

resource "azurerm_servicebus_subscription" "placed" {
  name               = "placed"
  topic_id           = azurerm_servicebus_topic.events.id
  max_delivery_count = 5
  forward_to         = azurerm_servicebus_queue.new.name
}

resource "azurerm_servicebus_subscription_rule" "placed" {
  name            = "placed"
  subscription_id = azurerm_servicebus_subscription.placed.id
  filter_type     = "CorrelationFilter"

  correlation_filter {
    label = "OrderPlaced"
  }
}

resource "azurerm_servicebus_subscription_rule" "large" {
  name            = "large"
  subscription_id = azurerm_servicebus_subscription.placed.id
  filter_type     = "SqlFilter"
  sql_filter      = "total > 1000"
  action          = "SET review = true"
}

resource "azurerm_monitor_autoscale_setting" "orders" {
  name                = "orders-autoscale"
  resource_group_name = azurerm_resource_group.shop.name
  location            = azurerm_resource_group.shop.location
  target_resource_id  = azurerm_servicebus_namespace.orders.id

  profile {
    name = "default"

    capacity {
      minimum = 1
      maximum = 8
      default = 1
    }

    dynamic "rule" {
      for_each = [
        { direction = "Increase", operator = "GreaterThan", threshold = 75, window = "PT5M", cooldown = "PT15M" },
        { direction = "Decrease", operator = "LessThan", threshold = 25, window = "PT30M", cooldown = "PT45M" },
      ]
      content {
        metric_trigger {
          metric_name        = "NamespaceCpuUsage"
          metric_resource_id = azurerm_servicebus_namespace.orders.id
          time_grain         = "PT1M"
          statistic          = "Average"
          time_window        = rule.value.window
          time_aggregation   = "Average"
          operator           = rule.value.operator
          threshold          = rule.value.threshold
        }
        scale_action {
          direction = rule.value.direction
          type      = "ServiceAllowedNextValue"
          value     = 1
          cooldown  = rule.value.cooldown
        }
      }
    }
  }
}

output "connection_string" {
  value     = azurerm_servicebus_namespace.orders.default_primary_connection_string
  sensitive = true
}
