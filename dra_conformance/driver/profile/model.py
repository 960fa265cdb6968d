"""The fields of a profile. Their descriptions are also the JSON Schema's and `init`'s."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints, model_validator

from dra_conformance.driver.profile.configs import Configs
from dra_conformance.driver.profile.parts import Part, Raw, Words
from dra_conformance.driver.profile.patch import Patch, as_text

# In manifests and chart values, this stands for the image that holds the fake driver.
FAKE_IMAGE_VARIABLE = "$(FAKE_DRIVER_IMAGE)"


def _subdomain(longest: int, letters: str) -> AfterValidator:
    label = f"[{letters}0-9]([-{letters}0-9]*[{letters}0-9])?"

    def validate(name: str) -> str:
        if len(name) > longest or not re.fullmatch(rf"{label}(\.{label})*", name):
            raise ValueError(
                f"{name!r} is not a DNS subdomain of at most {longest} characters, such as gpu.example.com"
            )
        return name

    return AfterValidator(validate)


def _absolute(path: str) -> str:
    if not path.startswith("/") or len(Path(path).parts) < 3 or ".." in Path(path).parts:
        raise ValueError(f"{path!r} must be an absolute path on the node that is the driver's alone")
    return path


def _matching(pattern: str, what: str) -> AfterValidator:
    def validate(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not {what}")
        return text

    return AfterValidator(validate)


_LABEL_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_IMAGE_NAME = r"([A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*(:\w[-\w.]{0,127})?"

Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
Command = Annotated[list[Text], Field(min_length=1)]
Environment = dict[Annotated[str, StringConstraints(pattern=r"^[^=\x00]+$")], Text]
ImageName = Annotated[str, _matching(_IMAGE_NAME, "an image's name, such as example.com/driver or driver:dev")]
_ONE_AS_LIST = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
OneOrMore = Annotated[list[Words], Field(min_length=1), _ONE_AS_LIST]
LabelKey = Annotated[str, _matching(rf"([a-z0-9][-a-z0-9.]{{0,252}}/)?{_LABEL_WORD}", "a label's key")]
LabelValue = Annotated[str, _matching(f"({_LABEL_WORD})?", "a label's value")]


class Helm(Part):
    chart: Words = Field(description="A chart's folder or archive, or an oci:// or https:// reference.")
    version: Text | None = Field(default=None, description="The version of an oci:// chart.")
    release: Words = Field(default="dra-driver", description="The release's name.")
    values: Raw = Field(default={}, description="Values, laid over those of valuesFiles.")
    values_files: list[Words] = Field(default=[], description="Files of values.")
    plain_http: bool = Field(default=False, description="Reach the registry of an oci:// chart without TLS.")


class Companion(Part):
    command: Command = Field(description="A program that runs beside the driver, such as its controller.")
    env: Environment = Field(default={}, description="More environment variables for it.")


class StandIn(Companion):
    command: Command = Field(description="A program that plays hardware, or its daemon. It stays in the foreground.")
    files: list[Words] = Field(default=[], description="Files that it reads, to copy to a node that lacks them.")
    ready: Words | None = Field(default=None, description="A shell script that succeeds once it serves.")

    @property
    def name(self) -> str:
        """That of its program, or of the script that it hands to an interpreter."""
        scripts = (word for word in self.command[1:2] if re.fullmatch(r"[\w./-]+\.(py|sh|pl|rb|js)", word))
        return Path(next(scripts, self.command[0])).name


class Launch(Part):
    command: Command | None = Field(
        default=None,
        description="A program to run on the node, with NODE_NAME and KUBECONFIG set. "
        "$(NODE_NAME), $(KUBECONFIG) and $(POD_UID) are filled in within arguments and env.",
    )
    env: Environment = Field(default={}, description="More environment variables for the command.")
    companions: list[Companion] = Field(
        default=[], description="Programs that start before the command, and run on while it is restarted."
    )
    files: list[Words] = Field(
        default=[], description="Files that the command reads, to copy to a node that lacks them."
    )
    manifests: Annotated[list[Words], Field(min_length=1)] | None = Field(
        default=None, description="Files, folders or kustomize folders of the objects that install the driver."
    )
    helm: Helm | None = Field(default=None, description="A chart that installs the driver.")
    fake: list[Text] | None = Field(default=None, description="Run the fake driver, with these arguments.")
    namespace: Annotated[str, _subdomain(63, "a-z")] = Field(
        default="dra-driver", description="For the chart, and for objects that name no namespace."
    )
    before: list[Words] = Field(default=[], description="Files or folders of objects to create first.")
    images: list[Words] = Field(
        default=[], description="Image archives, or images of the local engine, to load onto nodes."
    )
    binaries: dict[ImageName, OneOrMore] = Field(
        default={},
        description="For an image that the pods name, the programs to make it from. Without a tag, it stands for any. "
        "FILE:/PATH puts a file or folder at that path.",
    )
    base_images: dict[ImageName, Words] = Field(
        default={},
        description="For a key of binaries, what to put them on in place of busybox: an image archive, an image of "
        "the local engine, or a root file system.",
    )
    patches: list[Patch] = Field(
        default=[], description="Changes to the objects of the chart or the manifests, as in a kustomization."
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        ways = [way for way in ("command", "manifests", "helm", "fake") if getattr(self, way) is not None]
        if len(ways) != 1:
            found = f"it has {' and '.join(ways)}" if ways else "leave it out for a driver that is already installed"
            raise ValueError(f"give exactly one of command, manifests and helm; {found}")
        if (self.env or self.files) and not self.command:
            raise ValueError("env and files go with command")
        if self.companions and not self.command:
            raise ValueError("companions go with command")
        if self.binaries and not (self.in_pods or self.before):
            raise ValueError("binaries go with manifests, helm or before")
        if unused := [image for image in self.base_images if image not in self.binaries]:
            raise ValueError(f"baseImages has {unused[0]}, which is no key of binaries")
        if self.patches and not self.in_pods:
            raise ValueError("patches go with manifests or helm")
        return self

    @property
    def in_pods(self) -> bool:
        return bool(self.manifests or self.helm)


class ClaimShape(Part):
    selector: Words | None = Field(
        default=None, description="A CEL expression for the devices that are safe to test on."
    )
    tolerations: list[Raw] = Field(default=[], description="Tolerations for device taints.")
    template: Raw | None = Field(
        default=None, description="The spec of a ResourceClaim, in place of the smallest that works."
    )

    @model_validator(mode="after")
    def _has_requests(self) -> Self:
        _check_template(self.template)
        return self


def _check_template(template: Raw | None) -> None:
    if template is not None:
        devices = template.get("devices")
        requests = devices.get("requests") if isinstance(devices, dict) else None
        if not (isinstance(requests, list) and requests and all(map(_is_request, requests))):
            raise ValueError(
                "template is a claim's spec: devices.requests lists requests, each with name, and with exactly or "
                "firstAvailable"
            )


def _is_request(request: object) -> bool:
    if not (isinstance(request, dict) and isinstance(request.get("name"), str)):
        return False
    parts = request.get("firstAvailable") or [request.get("exactly")]
    return isinstance(parts, list) and all(isinstance(part, dict) for part in parts)


class Probe(Part):
    command: Command = Field(description="Exits with 0 in a container that has the device, and only there.")
    image: Words | None = Field(
        default=None, description="The pods' image in place of busybox. It needs sh, sleep and cat."
    )


class OtherClass(Part):
    name: Annotated[str, _subdomain(253, "a-z")] = Field(description="A DeviceClass.")
    driver: Annotated[str, _subdomain(63, "a-zA-Z")] | None = Field(
        default=None,
        description="The driver of the install that serves it. Left out, its selectors tell. "
        "If it is given, the class is created unless it exists.",
    )
    template: Raw | None = Field(default=None, description="As claim.template, for this class.")
    configs: Configs = Field(default=Configs(), description="As configs, for this class.")
    probe: Probe | None = Field(default=None, description="As probe, for this class.")

    @model_validator(mode="after")
    def _has_requests(self) -> Self:
        _check_template(self.template)
        return self


class Hooks(Part):
    set_up: Words | None = Field(default=None, description="Readies a node, before the launch and after each reboot.")
    break_device: Words | None = Field(default=None, description="Makes $DEVICE faulty.")
    heal_device: Words | None = Field(default=None, description="Undoes breakDevice.")
    inspect: Words | None = Field(
        default=None, description="Prints the hardware's state, the same whenever nothing is prepared."
    )

    @model_validator(mode="after")
    def _can_heal(self) -> Self:
        if bool(self.break_device) != bool(self.heal_device):
            raise ValueError("breakDevice and healDevice go together")
        return self


class Waiver(Part):
    check: Words = Field(description="The id of a check that is not to run.")
    reason: Words = Field(description="Why. It goes into the report.")


class KnownFailure(Part):
    check: Words = Field(description="The id of a check that is known to fail.")
    reason: Words = Field(description="Why, or a link to the issue. It goes into the report.")
    findings: list[Words] = Field(
        default=[], description="The ids of the findings that are known, as the report gives them. A sweep needs them."
    )


def _named(given: object) -> object:
    return {"name": given} if isinstance(given, str) else given


class Profile(Part):
    """A dra-conformance driver profile. Paths are relative to the profile."""

    driver: Annotated[str, _subdomain(63, "a-zA-Z")] = Field(description="The name that the driver registers under.")
    device_class: Annotated[str, _subdomain(253, "a-z")] = Field(
        description="The DeviceClass for claims. It is created, selecting this driver, unless it exists."
    )
    other_device_classes: list[Annotated[OtherClass, BeforeValidator(_named)]] | None = Field(
        default=None,
        description="Further classes to judge, each a name or a mapping. Left out, those that the launch makes.",
    )
    version: Words | None = Field(
        default=None, description="The driver's version, for the report. Left out, the program or image tells it."
    )
    launch: Launch | None = Field(
        default=None, description="How to start the driver. Left out, it is already installed."
    )
    previous: Launch | None = Field(
        default=None, description="How to start the version before, for upgrade and rollback."
    )
    node_labels: dict[LabelKey, LabelValue] = Field(
        default={}, description="Labels that the node has during the run, for a driver that selects its nodes."
    )
    claim: ClaimShape = Field(default=ClaimShape(), description="What the checks' claims ask for.")
    tolerations: list[Raw] = Field(default=[], description="Tolerations for the checks' pods.")
    configs: Configs = Field(default=Configs(), description="Opaque configurations to try.")
    demos: Annotated[list[Words], _ONE_AS_LIST] = Field(
        default=[], description="Folders or files of the manifests that you ship for users to try."
    )
    probe: Probe | None = Field(default=None, description="Proves that a container has the device.")
    delivery: Literal["cdi", "nri", "both"] | None = Field(
        default=None,
        description="How the device reaches the container. Left out, it is worked out from the driver's replies.",
    )
    sharing: bool | None = Field(default=None, description="Whether pods can share a claim. Left out, it is tried.")
    pins_cpus: bool | None = Field(
        default=None, description="Whether claims give containers their own cores. Left out, it is discovered."
    )
    state_paths: list[Annotated[Words, AfterValidator(_absolute)]] = Field(
        default=[],
        description="Files or folders on the node that hold the driver's state. Left out, its plugin folder.",
    )
    hooks: Hooks = Field(default=Hooks(), description="Shell scripts that run on the node.")
    stand_ins: list[StandIn] = Field(
        default=[], description="Programs that play hardware on the driver's nodes. They start after hooks.setUp."
    )
    waivers: list[Waiver] = Field(
        default=[], description="Checks to leave out. A waived MUST makes the verdict partial."
    )
    known_failures: list[KnownFailure] = Field(
        default=[], description="Failures that still show in the report, and do not change the exit code."
    )

    def delivers_by(self, way: Literal["cdi", "nri"]) -> bool:
        return self.delivery in (way, "both")

    def for_class(self, name: str, driver: str, selector: str | None = None) -> "Profile":
        """For claims of that class, narrowed by `selector`. What it says of its own class holds for no other."""
        both = " && ".join(f"({one}\n)" for one in (self.claim.selector, selector) if one)
        claim = self.claim.model_copy(update={"selector": both} if selector else {})
        # A configuration may be meant for just one of the class's kinds of device.
        narrowed: dict[str, object] = {"configs": Configs()} if selector else {}
        if name == self.device_class:
            return self.model_copy(update={"claim": claim} | narrowed)
        other = next((one for one in self.other_device_classes or [] if one.name == name), OtherClass(name=name))
        changes: dict[str, object] = dict.fromkeys(("delivery", "sharing", "pins_cpus"))
        changes |= {"driver": driver, "device_class": name, "configs": other.configs, "probe": other.probe}
        changes["claim"] = claim.model_copy(update={"template": other.template})
        changes["state_paths"] = self.state_paths if driver == self.driver else []
        return self.model_copy(update=changes | narrowed)

    def named_for_class(self, device_class: str, configs: Configs) -> dict[str, Raw]:
        """The valid ones among a class's configurations, by their names in reports."""
        of_class = "" if device_class == self.device_class else f" of {device_class}"
        return {name + of_class: config for name, config in configs.all_valid().items()}

    @model_validator(mode="after")
    def _classes_differ(self) -> Self:
        names = [self.device_class, *(other.name for other in self.other_device_classes or [])]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the DeviceClass {repeated[0]} is named twice")
        return self

    @model_validator(mode="after")
    def _previous_needs_launch(self) -> Self:
        if self.previous and not self.launch:
            raise ValueError("previous needs launch: the suite replaces only a driver that it started")
        return self


class LoadedProfile(BaseModel):
    """A profile, with the folder that its paths are relative to."""

    profile: Profile
    folder: Path
    file: Path | None = None

    def path(self, written: str) -> Path:
        return self.folder / Path(written).expanduser()

    def text_of(self, patch: Patch) -> str:
        return as_text(self.path(patch.path).read_bytes() if patch.path else str(patch.patch).encode())


def source_and_path(entry: str) -> tuple[str, str | None]:
    """An entry of `binaries`: the file as it is written, and its path in the image if it gives one."""
    source, colon, path = entry.rpartition(":/")
    return (source, f"/{path}") if colon else (entry, None)


def json_schema() -> dict[str, Any]:
    schema = Profile.model_json_schema()
    # As typed, `8` and `true` are not text to an editor, though they are read as text.
    scalar = {"type": ["string", "number", "boolean"]}
    parts = ("Launch", "Companion", "StandIn", "Probe")
    launch, companion, stand_in, probe = (schema["$defs"][name]["properties"] for name in parts)
    for fields, name in ((launch, "env"), (companion, "env"), (stand_in, "env"), (schema["properties"], "nodeLabels")):
        fields[name] = {"type": "object", "additionalProperties": scalar, "description": fields[name]["description"]}
    launch["command"]["anyOf"][0]["items"] = companion["command"]["items"] = probe["command"]["items"] = scalar
    stand_in["command"]["items"] = scalar
    launch["binaries"]["additionalProperties"]["type"] = ["array", "string"]
    classes = schema["properties"]["otherDeviceClasses"]["anyOf"][0]
    classes["items"] = {"anyOf": [{"type": "string"}, classes["items"]]}
    schema["properties"]["demos"]["type"] = ["array", "string"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
