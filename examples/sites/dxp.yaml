# A head office and two sites. Apply this on the hub; each gateway gets its part by itself.
gateways:
  east: {}
  west: {}

queues:
  sales: {}                 # lives on the hub
  orders: {home: west}

apps:
  shop:      {gateways: [east], send: [queue/sales, queue/orders]}
  warehouse: {gateways: [west], receive: [queue/orders]}
  office:    {receive: [queue/sales]}
