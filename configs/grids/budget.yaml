# The method against plain training at equal steps, and cut to the time that plain training takes on a CPU.
erm: {method: erm}
uncertainty: {method: uncertainty}
uncertainty-equal-time: {method: uncertainty, epochs: 28}
