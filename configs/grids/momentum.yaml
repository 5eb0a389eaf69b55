# The teacher's momentum. Its warm-up would hide the higher values in a short run.
erm: {method: erm}
momentum-0.9: {ema_momentum: 0.9, ema_warm_up: false}
momentum-0.99: {ema_momentum: 0.99, ema_warm_up: false}
momentum-0.995: {ema_momentum: 0.995, ema_warm_up: false}
momentum-0.999: {ema_momentum: 0.999, ema_warm_up: false}
