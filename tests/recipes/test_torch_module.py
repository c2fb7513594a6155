import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

import augfuse as af
from augfuse.fields import NativeFields
from augfuse.torch import Augment
from recipes.chains import AFFINE, FLIPS


@pytest.fixture
def images(device):
    return torch.rand(2, 3, 30, 40, generator=torch.Generator().manual_seed(0)).to(device)


def test_trains_inside_sequential_under_autocast(images, device):
    augment = Augment(af.standard_recipe())
    model = copy.deepcopy(nn.Sequential(augment, nn.Conv2d(3, 2, 3))).to(device)
    with torch.autocast(device, torch.bfloat16):
        assert {augment(images).dtype for _ in range(10)} == {torch.float32}
        model(images).sum().backward()
    assert model[1].weight.grad.abs().sum() > 0
    assert list(model.state_dict()) == ["1.weight", "1.bias"]


def test_pickles(images):
    augment = Augment(af.standard_recipe())
    copied = pickle.loads(pickle.dumps(augment))
    assert torch.equal(copied(images, ids=[1, 2], epoch=0), augment(images, ids=[1, 2], epoch=0))


def test_eval_skips_random_steps_and_crops_the_centre(images):
    steps = [af.OneOf([af.RandomResizedCrop(10), af.Resize((10, 10))]), af.standard_recipe()]
    augment = Augment([*steps, af.Normalize(0.5, 0.5)]).eval()
    state = torch.get_rng_state()
    resized = nn.functional.interpolate(images[..., 5:35], 10, mode="bilinear", antialias=True)
    torch.testing.assert_close(augment(images), 2 * resized - 1)
    assert torch.equal(torch.get_rng_state(), state)
    assert not torch.equal(augment.train()(images), augment(images))


def test_a_dict_passes_through(images):
    batch = {"image": images, "mask": (images[:, 0] * 9).long(), "label": "kept"}
    result = Augment(af.RandomHorizontalFlip(1))(batch)
    assert result["label"] == "kept" and torch.equal(result["mask"], batch["mask"].flip(-1))


@pytest.mark.parametrize("form", [torch.tensor, lambda rows: list(map(torch.tensor, rows))])
def test_hidden_rows_stay_hidden(images, form):
    batch = {
        "image": images,
        "keypoints": form([[[1, 2], [5, 6]], [[1, 2], [50, 6]]]),
        "keypoints_visible": form([[False, True], [True, True]]),
        "boxes": form([[[1, 2, 3, 4]]] * 2),
        "boxes_visible": form([[True], [False]]),
    }
    result = Augment(af.Compose([af.RandomHorizontalFlip(1)], keypoint_flip=[1, 0]))(batch)
    assert {key: [rows.tolist() for rows in result[key]] for key in list(batch)[1:]} == {
        "keypoints": [[[34, 6], [38, 2]], [[-11, 6], [38, 2]]],
        "keypoints_visible": [[True, False], [False, True]],
        "boxes": [[[37, 2, 39, 4]]] * 2,
        "boxes_visible": [[True], [False]],
    }


def test_a_torchvision_video_is_one_clip(images):
    tv = pytest.importorskip("torchvision.tv_tensors")
    video = tv.Video(images[:1].repeat(4, 1, 1, 1))
    result = af.RandomAffine(30, p=1)(video, keypoints=[[20, 15]])
    assert (result["image"] == result["image"][0]).all() and result["keypoints"].shape == (1, 2)


def test_exports(images):
    augment = Augment([af.RandomResizedCrop(8), af.Normalize(0.4, 0.2)]).eval()
    assert torch.equal(torch.export.export(augment, (images,)).module()(images), augment(images))


def test_changing_python_ids_do_not_recompile(images):
    augment = Augment(af.standard_recipe())
    compiled = torch.compile(augment, fullgraph=True, backend="aot_eager")
    for i in range(12):  # past torch's limit of eight
        who = {"ids": [i, i + 5], "epoch": i}
        assert torch.equal(compiled(images, **who), augment(images, **who))


def test_input_that_needs_a_gradient_is_refused(images):
    with pytest.raises(ValueError, match="recipes are not differentiable"):
        AFFINE(images.requires_grad_())
    with torch.no_grad():
        assert not AFFINE(images).requires_grad


class Revealing(Dataset):
    recipe = af.RandomContrast((0, 1))

    def __len__(self):
        return 4

    def __getitem__(self, index):
        large = self.recipe(torch.ones(3, 600, 600))  # enough to want threads
        return large[0, 0, 0].item(), self.recipe(np.ones((1, 1), np.float32)).item()


def seed_alike(worker):
    torch.manual_seed(0)
    np.random.seed(0)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_and_epochs_never_repeat(method):
    torch.manual_seed(0)
    Revealing()[0]  # the parent has used its threads
    loader = DataLoader(
        Revealing(), None, num_workers=2, multiprocessing_context=method, worker_init_fn=seed_alike
    )
    from_torch, from_numpy = zip(*loader, *loader, strict=True)
    assert len(set(from_torch)) == len(set(from_numpy)) == 8


@pytest.mark.parametrize(
    "steps",
    [
        [AFFINE],
        [af.Resize(20), af.Normalize(0, 1, dtype="float16", layout="HWC")],
        [af.CenterCrop(9), af.GridSplit()],
        [af.GridSplit(size=4, stack=True)],
    ],
)
def test_fake_kernels(images, steps):
    image, zero = images.contiguous(memory_format=torch.channels_last), torch.tensor(0)
    fields = NativeFields()
    fields.add(image[:, 0].long(), "mask")
    fields.add(image[0].double(), "mask", 0, True)
    fields.add(image.permute(0, 2, 3, 1), "image")
    if not isinstance(steps[-1], af.GridSplit):
        fields.add(torch.full((2, 5, 4), 3.0), "xyxy")
        fields.add(torch.ones(2, 5, dtype=torch.bool), "visible")
        fields.add(torch.ones(0), "keypoints", 1)
    lists = fields.arrays, fields.roles, fields.owners, fields.channels_first, fields.flips
    calls = [
        ("recipe", (image, *lists, af.Compose(steps).program.text, None, zero, zero, None)),
        ("warp_points", (torch.ones(5, 2), torch.rand(2, 4, 2), torch.rand(4, 2), zero)),
    ]
    for name, arguments in calls:
        op = getattr(torch.ops.augfuse, name).default
        assert torch.Tag.cudagraph_unsafe in op.tags
        checks = torch.library.opcheck(op, arguments, test_utils=("test_schema", "test_faketensor"))
        assert set(checks.values()) == {"SUCCESS"}


def test_a_bare_step_and_a_dict_of_labels_compile_as_one_graph(images):
    flip = af.RandomHorizontalFlip(1)
    augment = Augment(flip, roles={"depth": "map"})
    boxes = [torch.tensor([[1.0, 2, 3, 4]] * count, device=images.device) for count in (1, 2)]
    batch = {"image": images, "depth": images[:, 0], "boxes": boxes, "label": torch.arange(2)}
    options = {"fullgraph": True, "backend": "aot_eager"}
    assert torch.equal(torch.compile(lambda x: flip(x), **options)(images), images.flip(-1))
    assert torch.equal(torch.compile(flip, **options)(images), images.flip(-1))
    result = torch.compile(augment, **options)(batch)
    assert torch.equal(result["depth"], images[:, 0].flip(-1))
    assert result["boxes"][1].tolist() == [[37, 2, 39, 4]] * 2


def test_sizes_stay_symbolic(device):
    from torch._dynamo.testing import CompileCounterWithBackend

    split = af.Compose([af.RandomHorizontalFlip(1), af.GridSplit(2, 3)])
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(
        lambda x: split(x)[5] + 1, backend=counter, dynamic=True, fullgraph=True
    )
    for side in (20, 31, 46):
        image = torch.rand(2, 3, side, side + 5, device=device)
        assert torch.equal(compiled(image), split(image)[5] + 1)
    assert counter.frame_count == 1


def test_compiles_as_one_graph_with_new_draws_on_each_call(images):
    from torch._dynamo.testing import CompileCounterWithBackend

    augment = Augment([af.RandomResizedCrop(16), af.standard_recipe(), *FLIPS])
    points = torch.full((2, 3, 2), 12.0, device=images.device)

    def step(images, epoch):
        replayed = augment(images, keypoints=points, ids=torch.arange(2), epoch=epoch)
        return augment(images) + 1, augment(images) + 1, replayed

    counter = CompileCounterWithBackend("inductor")
    compiled = torch.compile(step, backend=counter, fullgraph=True)
    calls = [compiled(images, torch.tensor(epoch)) for epoch in range(3)]
    assert counter.frame_count == 1
    assert len({result.sum().item() for call in calls for result in call[:2]}) == 6
    torch.testing.assert_close(calls[2][2], step(images, 2)[2], rtol=0, atol=0)
