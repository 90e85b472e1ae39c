from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
STOP_REASON_CONVERGED: StopReason
STOP_REASON_ROUNDING: StopReason
STOP_REASON_STALLED: StopReason
STOP_REASON_TIME_LIMIT: StopReason
STOP_REASON_UNSPECIFIED: StopReason

class Answer(_message.Message):
    __slots__ = ["columns", "labels", "progress", "summary"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    columns: AnswerColumns
    labels: Labels
    progress: Progress
    summary: Summary
    def __init__(self, progress: _Optional[_Union[Progress, _Mapping]] = ..., summary: _Optional[_Union[Summary, _Mapping]] = ..., columns: _Optional[_Union[AnswerColumns, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ...) -> None: ...

class AnswerColumns(_message.Message):
    __slots__ = ["occupancy", "policy", "q", "q_action", "q_state", "values"]
    OCCUPANCY_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    Q_ACTION_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    Q_STATE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    occupancy: bytes
    policy: bytes
    q: bytes
    q_action: bytes
    q_state: bytes
    values: bytes
    def __init__(self, values: _Optional[bytes] = ..., policy: _Optional[bytes] = ..., q_state: _Optional[bytes] = ..., q_action: _Optional[bytes] = ..., q: _Optional[bytes] = ..., occupancy: _Optional[bytes] = ...) -> None: ...

class CreateModelRequest(_message.Message):
    __slots__ = ["columns", "file", "labels", "spec"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    columns: ModelColumns
    file: bytes
    labels: Labels
    spec: ModelSpec
    def __init__(self, spec: _Optional[_Union[ModelSpec, _Mapping]] = ..., columns: _Optional[_Union[ModelColumns, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ..., file: _Optional[bytes] = ...) -> None: ...

class CreateModelResponse(_message.Message):
    __slots__ = ["model"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class CreatePolicyRequest(_message.Message):
    __slots__ = ["name", "policy"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    name: str
    policy: PolicySource
    def __init__(self, name: _Optional[str] = ..., policy: _Optional[_Union[PolicySource, _Mapping]] = ...) -> None: ...

class CreatePolicyResponse(_message.Message):
    __slots__ = ["policy"]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    policy: Policy
    def __init__(self, policy: _Optional[_Union[Policy, _Mapping]] = ...) -> None: ...

class CreateSessionRequest(_message.Message):
    __slots__ = ["policy", "spec"]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    policy: PolicySource
    spec: SessionSpec
    def __init__(self, spec: _Optional[_Union[SessionSpec, _Mapping]] = ..., policy: _Optional[_Union[PolicySource, _Mapping]] = ...) -> None: ...

class CreateSessionResponse(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class DeleteModelRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteModelResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class DeletePolicyRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeletePolicyResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class DeleteSessionRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteSessionResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class EvaluateRequest(_message.Message):
    __slots__ = ["policy", "question"]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    policy: PolicySource
    question: Question
    def __init__(self, question: _Optional[_Union[Question, _Mapping]] = ..., policy: _Optional[_Union[PolicySource, _Mapping]] = ...) -> None: ...

class EvaluateResponse(_message.Message):
    __slots__ = ["answer"]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    answer: Answer
    def __init__(self, answer: _Optional[_Union[Answer, _Mapping]] = ...) -> None: ...

class GetModelRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetModelResponse(_message.Message):
    __slots__ = ["model"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class GetPolicyRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetPolicyResponse(_message.Message):
    __slots__ = ["policy"]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    policy: Policy
    def __init__(self, policy: _Optional[_Union[Policy, _Mapping]] = ...) -> None: ...

class GetSessionRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetSessionResponse(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class ImportLogRequest(_message.Message):
    __slots__ = ["file", "session"]
    FILE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    file: bytes
    session: str
    def __init__(self, session: _Optional[str] = ..., file: _Optional[bytes] = ...) -> None: ...

class ImportLogResponse(_message.Message):
    __slots__ = ["notes", "session"]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    notes: _containers.RepeatedScalarFieldContainer[str]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class Labels(_message.Message):
    __slots__ = ["actions", "states"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    actions: _containers.RepeatedScalarFieldContainer[str]
    states: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, states: _Optional[_Iterable[str]] = ..., actions: _Optional[_Iterable[str]] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ["page"]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    page: Page
    def __init__(self, page: _Optional[_Union[Page, _Mapping]] = ...) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ["models", "next_page_token"]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[Model]
    next_page_token: str
    def __init__(self, models: _Optional[_Iterable[_Union[Model, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListPoliciesRequest(_message.Message):
    __slots__ = ["page"]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    page: Page
    def __init__(self, page: _Optional[_Union[Page, _Mapping]] = ...) -> None: ...

class ListPoliciesResponse(_message.Message):
    __slots__ = ["next_page_token", "policies"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    policies: _containers.RepeatedCompositeFieldContainer[Policy]
    def __init__(self, policies: _Optional[_Iterable[_Union[Policy, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListSessionsRequest(_message.Message):
    __slots__ = ["page"]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    page: Page
    def __init__(self, page: _Optional[_Union[Page, _Mapping]] = ...) -> None: ...

class ListSessionsResponse(_message.Message):
    __slots__ = ["next_page_token", "sessions"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    sessions: _containers.RepeatedCompositeFieldContainer[Session]
    def __init__(self, sessions: _Optional[_Iterable[_Union[Session, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ["actions", "costs", "gamma", "has_start", "name", "notes", "pairs", "states", "stored_rows", "terminal_states", "transitions"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    COSTS_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    HAS_START_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STORED_ROWS_FIELD_NUMBER: _ClassVar[int]
    TERMINAL_STATES_FIELD_NUMBER: _ClassVar[int]
    TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    actions: int
    costs: bool
    gamma: float
    has_start: bool
    name: str
    notes: _containers.RepeatedScalarFieldContainer[str]
    pairs: int
    states: int
    stored_rows: int
    terminal_states: int
    transitions: int
    def __init__(self, name: _Optional[str] = ..., states: _Optional[int] = ..., actions: _Optional[int] = ..., pairs: _Optional[int] = ..., transitions: _Optional[int] = ..., stored_rows: _Optional[int] = ..., terminal_states: _Optional[int] = ..., gamma: _Optional[float] = ..., costs: bool = ..., has_start: bool = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class ModelColumns(_message.Message):
    __slots__ = ["action", "next_state", "probability", "reward", "start", "state", "successors", "termination"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    NEXT_STATE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SUCCESSORS_FIELD_NUMBER: _ClassVar[int]
    TERMINATION_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    next_state: bytes
    probability: bytes
    reward: bytes
    start: bytes
    state: bytes
    successors: bytes
    termination: bytes
    def __init__(self, state: _Optional[bytes] = ..., action: _Optional[bytes] = ..., reward: _Optional[bytes] = ..., successors: _Optional[bytes] = ..., termination: _Optional[bytes] = ..., next_state: _Optional[bytes] = ..., probability: _Optional[bytes] = ..., start: _Optional[bytes] = ...) -> None: ...

class ModelSpec(_message.Message):
    __slots__ = ["costs", "expected_pairs", "expected_transitions", "gamma", "name", "states"]
    COSTS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_PAIRS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    costs: bool
    expected_pairs: int
    expected_transitions: int
    gamma: float
    name: str
    states: int
    def __init__(self, name: _Optional[str] = ..., states: _Optional[int] = ..., gamma: _Optional[float] = ..., costs: bool = ..., expected_pairs: _Optional[int] = ..., expected_transitions: _Optional[int] = ...) -> None: ...

class Page(_message.Message):
    __slots__ = ["size", "token"]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    size: int
    token: str
    def __init__(self, size: _Optional[int] = ..., token: _Optional[str] = ...) -> None: ...

class Policy(_message.Message):
    __slots__ = ["deterministic", "name", "states"]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    deterministic: bool
    name: str
    states: int
    def __init__(self, name: _Optional[str] = ..., states: _Optional[int] = ..., deterministic: bool = ...) -> None: ...

class PolicyColumns(_message.Message):
    __slots__ = ["action", "probability", "state"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    probability: bytes
    state: bytes
    def __init__(self, state: _Optional[bytes] = ..., action: _Optional[bytes] = ..., probability: _Optional[bytes] = ...) -> None: ...

class PolicySource(_message.Message):
    __slots__ = ["columns", "file", "labels", "name", "uniform"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    UNIFORM_FIELD_NUMBER: _ClassVar[int]
    columns: PolicyColumns
    file: bytes
    labels: Labels
    name: str
    uniform: bool
    def __init__(self, name: _Optional[str] = ..., uniform: bool = ..., file: _Optional[bytes] = ..., columns: _Optional[_Union[PolicyColumns, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ["error_bound", "iterations", "seconds", "tolerance"]
    ERROR_BOUND_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    error_bound: float
    iterations: int
    seconds: float
    tolerance: float
    def __init__(self, iterations: _Optional[int] = ..., error_bound: _Optional[float] = ..., tolerance: _Optional[float] = ..., seconds: _Optional[float] = ...) -> None: ...

class QueryRequest(_message.Message):
    __slots__ = ["all_states", "session", "state"]
    ALL_STATES_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    all_states: bool
    session: str
    state: bytes
    def __init__(self, session: _Optional[str] = ..., all_states: bool = ..., state: _Optional[bytes] = ...) -> None: ...

class QueryResponse(_message.Message):
    __slots__ = ["coverage", "labels", "policy", "values"]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    coverage: bytes
    labels: Labels
    policy: bytes
    values: bytes
    def __init__(self, values: _Optional[bytes] = ..., policy: _Optional[bytes] = ..., coverage: _Optional[bytes] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ["average", "gamma", "horizon", "labels", "minimize", "model", "occupancy", "q", "stages", "terminal_values", "time_limit", "tolerance"]
    AVERAGE_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MINIMIZE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OCCUPANCY_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    TERMINAL_VALUES_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    average: bool
    gamma: float
    horizon: int
    labels: bool
    minimize: bool
    model: str
    occupancy: bool
    q: bool
    stages: bool
    terminal_values: bytes
    time_limit: float
    tolerance: float
    def __init__(self, model: _Optional[str] = ..., gamma: _Optional[float] = ..., horizon: _Optional[int] = ..., average: bool = ..., minimize: bool = ..., tolerance: _Optional[float] = ..., time_limit: _Optional[float] = ..., q: bool = ..., occupancy: bool = ..., stages: bool = ..., labels: bool = ..., terminal_values: _Optional[bytes] = ...) -> None: ...

class ReadPolicyRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ReadPolicyResponse(_message.Message):
    __slots__ = ["columns", "labels"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    columns: PolicyColumns
    labels: Labels
    def __init__(self, columns: _Optional[_Union[PolicyColumns, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ...) -> None: ...

class Session(_message.Message):
    __slots__ = ["episodes", "spec", "transitions"]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    episodes: int
    spec: SessionSpec
    transitions: int
    def __init__(self, spec: _Optional[_Union[SessionSpec, _Mapping]] = ..., transitions: _Optional[int] = ..., episodes: _Optional[int] = ...) -> None: ...

class SessionSpec(_message.Message):
    __slots__ = ["actions", "epsilon", "gamma", "method", "minimize", "name", "seed", "states", "step_size"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    MINIMIZE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STEP_SIZE_FIELD_NUMBER: _ClassVar[int]
    actions: int
    epsilon: float
    gamma: float
    method: str
    minimize: bool
    name: str
    seed: int
    states: int
    step_size: float
    def __init__(self, name: _Optional[str] = ..., states: _Optional[int] = ..., actions: _Optional[int] = ..., method: _Optional[str] = ..., gamma: _Optional[float] = ..., step_size: _Optional[float] = ..., epsilon: _Optional[float] = ..., minimize: bool = ..., seed: _Optional[int] = ...) -> None: ...

class SolveRequest(_message.Message):
    __slots__ = ["question", "save_policy"]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    SAVE_POLICY_FIELD_NUMBER: _ClassVar[int]
    question: Question
    save_policy: str
    def __init__(self, question: _Optional[_Union[Question, _Mapping]] = ..., save_policy: _Optional[str] = ...) -> None: ...

class SolveResponse(_message.Message):
    __slots__ = ["answer"]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    answer: Answer
    def __init__(self, answer: _Optional[_Union[Answer, _Mapping]] = ...) -> None: ...

class StreamRequest(_message.Message):
    __slots__ = ["act_on", "greedy", "producer", "quiet", "sequence", "session", "transitions"]
    ACT_ON_FIELD_NUMBER: _ClassVar[int]
    GREEDY_FIELD_NUMBER: _ClassVar[int]
    PRODUCER_FIELD_NUMBER: _ClassVar[int]
    QUIET_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    act_on: bytes
    greedy: bool
    producer: str
    quiet: bool
    sequence: int
    session: str
    transitions: Transitions
    def __init__(self, session: _Optional[str] = ..., producer: _Optional[str] = ..., sequence: _Optional[int] = ..., transitions: _Optional[_Union[Transitions, _Mapping]] = ..., act_on: _Optional[bytes] = ..., greedy: bool = ..., quiet: bool = ...) -> None: ...

class StreamResponse(_message.Message):
    __slots__ = ["action", "probability", "safe_sequence"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SAFE_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    probability: bytes
    safe_sequence: int
    def __init__(self, safe_sequence: _Optional[int] = ..., action: _Optional[bytes] = ..., probability: _Optional[bytes] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ["actions", "error_bound", "gain", "iterations", "occupancy_error", "seconds", "start_value", "states", "stop_reason", "tolerance"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    ERROR_BOUND_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    OCCUPANCY_ERROR_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    START_VALUE_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    actions: int
    error_bound: float
    gain: float
    iterations: int
    occupancy_error: float
    seconds: float
    start_value: float
    states: int
    stop_reason: StopReason
    tolerance: float
    def __init__(self, stop_reason: _Optional[_Union[StopReason, str]] = ..., error_bound: _Optional[float] = ..., tolerance: _Optional[float] = ..., start_value: _Optional[float] = ..., gain: _Optional[float] = ..., occupancy_error: _Optional[float] = ..., states: _Optional[int] = ..., actions: _Optional[int] = ..., iterations: _Optional[int] = ..., seconds: _Optional[float] = ...) -> None: ...

class Transitions(_message.Message):
    __slots__ = ["action", "lane", "next_state", "probability", "reward", "state", "terminated", "truncated"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    LANE_FIELD_NUMBER: _ClassVar[int]
    NEXT_STATE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    lane: bytes
    next_state: bytes
    probability: bytes
    reward: bytes
    state: bytes
    terminated: bytes
    truncated: bytes
    def __init__(self, state: _Optional[bytes] = ..., action: _Optional[bytes] = ..., reward: _Optional[bytes] = ..., next_state: _Optional[bytes] = ..., terminated: _Optional[bytes] = ..., truncated: _Optional[bytes] = ..., lane: _Optional[bytes] = ..., probability: _Optional[bytes] = ...) -> None: ...

class StopReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
