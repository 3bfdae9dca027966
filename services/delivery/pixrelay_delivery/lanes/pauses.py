from pixrelay_shared.deliveries.pauses import paused as paused
