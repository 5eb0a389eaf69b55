import numpy as np
import pytest
import torch
from ignite.engine import Engine, Events
from torch import nn

from dgseg import EmaTeacherHandler


@pytest.mark.parametrize("warm_up", [False, True])
def test_the_teacher_averages_weights_and_norm_statistics_from_the_loaded_student(warm_up):
    student = nn.BatchNorm1d(1)

    @torch.no_grad()
    def set_student(value):
        student.weight.fill_(value)
        student.running_mean.fill_(-value)

    handler, engine = EmaTeacherHandler(student, momentum=0.9, warm_up=warm_up), Engine(lambda _, v: set_student(v))
    engine.add_event_handler(Events.STARTED, lambda: set_student(5.0))
    handler.attach(engine)
    engine.run([1.0, 2.0, 3.0])

    expected = 5.0
    for step in (1, 2, 3):
        momentum = min(0.9, (1 + step) / (10 + step)) if warm_up else 0.9
        expected = momentum * expected + (1 - momentum) * step
    np.testing.assert_allclose([handler.teacher.weight, -handler.teacher.running_mean], expected, rtol=1e-6)
    assert student.running_mean.item() == -3
