"""Which recorded calls a client may be given: none that failed for another's reasons."""

from collections.abc import Iterable
from operator import attrgetter

from recorder.protocol import methods, wire
from recorder.protocol.revisions import HANDSHAKES
from recorder.protocol.wire import as_object
from replay.mock.candidates import Candidate, ClientProfile

_REFUSALS = (
    wire.INVALID_REQUEST,
    wire.METHOD_NOT_FOUND,
    wire.MISSING_CAPABILITY,
    wire.UNSUPPORTED_VERSION,
)


def playable(candidates: Iterable[Candidate], profile: ClientProfile) -> list[Candidate]:
    """A fault is played only to a client like the one that met it. If that client got through in
    some session, the faults of its other sessions were accidents, and are left out."""
    good, faults = [], []
    for candidate in candidates:
        if candidate.is_plain:
            good.append(candidate)
        elif candidate.call.is_doubtful:
            continue
        elif is_fault(candidate):
            faults.append(candidate)
        elif candidate.call.server_answer or candidate.request.kind == "notification":
            good.append(candidate)
        elif candidate.method == methods.LISTEN:
            good.append(candidate)  # a subscription needs no answer
    if not faults:
        return good
    own_faults = [fault for fault in faults if fault.profile == profile]
    got_through = {candidate.session for candidate in good if candidate.profile == profile}
    if own_faults and not got_through:
        return own_faults
    good += (fault for fault in own_faults if fault.session in got_through)
    good.sort(key=attrgetter("position"))
    return good or [fault for fault in faults if _would_meet(fault, profile)]


def is_fault(candidate: Candidate) -> bool:
    """Whether the request failed for the way in which it came, or by accident."""
    if candidate.call.server_request is None:
        return False
    if candidate.is_broken or candidate.is_cancelled:
        return True
    if candidate.call.http_response and (candidate.http_head.status or 0) >= 400:
        return True
    return candidate.call.server_failed and _is_refusal(candidate)


def _is_refusal(failed: Candidate) -> bool:
    return failed.method in HANDSHAKES or _error_code(failed) in _REFUSALS


def _would_meet(fault: Candidate, profile: ClientProfile) -> bool:
    """Whether a client with another profile would have met the same fault."""
    code = _error_code(fault)
    if code == wire.MISSING_CAPABILITY:
        return fault.profile.capabilities == profile.capabilities
    if code in (wire.HEADER_MISMATCH, wire.UNSUPPORTED_VERSION):
        return False
    return fault.profile.modern == profile.modern or not _is_refusal(fault)


def _error_code(candidate: Candidate) -> object:
    return as_object(candidate.response().get("error")).get("code")
