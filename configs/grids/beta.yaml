# The consistency weight.
erm: {method: erm}
beta-001: {beta: 1}
beta-010: {beta: 10}
beta-100: {beta: 100}
beta-200: {beta: 200}
beta-400: {beta: 400}
