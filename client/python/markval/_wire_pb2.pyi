from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
OPERATION_ABS: Operation
OPERATION_ACTION: Operation
OPERATION_ADD: Operation
OPERATION_AND: Operation
OPERATION_COS: Operation
OPERATION_DIVIDE: Operation
OPERATION_EQUAL: Operation
OPERATION_EVENT: Operation
OPERATION_EXP: Operation
OPERATION_FLOOR: Operation
OPERATION_LESS: Operation
OPERATION_LESS_EQUAL: Operation
OPERATION_LOG: Operation
OPERATION_MAXIMUM: Operation
OPERATION_MINIMUM: Operation
OPERATION_MODULO: Operation
OPERATION_MULTIPLY: Operation
OPERATION_NOT: Operation
OPERATION_NUMBER: Operation
OPERATION_OR: Operation
OPERATION_PARAMETER: Operation
OPERATION_POWER: Operation
OPERATION_SIN: Operation
OPERATION_SQRT: Operation
OPERATION_STATE: Operation
OPERATION_SUBTRACT: Operation
OPERATION_TAKE: Operation
OPERATION_UNSPECIFIED: Operation
OPERATION_WHERE: Operation
STOP_REASON_CONVERGED: StopReason
STOP_REASON_ROUNDING: StopReason
STOP_REASON_STALLED: StopReason
STOP_REASON_TIME_LIMIT: StopReason
STOP_REASON_UNSPECIFIED: StopReason

class ActRequest(_message.Message):
    __slots__ = ["allowed", "name", "seed", "stage", "state", "state_vector"]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATE_VECTOR_FIELD_NUMBER: _ClassVar[int]
    allowed: bytes
    name: str
    seed: int
    stage: int
    state: bytes
    state_vector: bytes
    def __init__(self, name: _Optional[str] = ..., state: _Optional[bytes] = ..., state_vector: _Optional[bytes] = ..., seed: _Optional[int] = ..., stage: _Optional[int] = ..., allowed: _Optional[bytes] = ...) -> None: ...

class ActResponse(_message.Message):
    __slots__ = ["action", "probability"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    probability: bytes
    def __init__(self, action: _Optional[bytes] = ..., probability: _Optional[bytes] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ["adversary", "columns", "draws", "feature_model", "gradient", "labels", "page", "progress", "summary", "vectors", "weights"]
    ADVERSARY_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    DRAWS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_MODEL_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    adversary: Outcomes
    columns: AnswerColumns
    draws: _containers.RepeatedCompositeFieldContainer[Numbers]
    feature_model: FeatureModel
    gradient: _containers.RepeatedCompositeFieldContainer[Numbers]
    labels: Labels
    page: bytes
    progress: Progress
    summary: Summary
    vectors: Vectors
    weights: Weights
    def __init__(self, progress: _Optional[_Union[Progress, _Mapping]] = ..., summary: _Optional[_Union[Summary, _Mapping]] = ..., columns: _Optional[_Union[AnswerColumns, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ..., weights: _Optional[_Union[Weights, _Mapping]] = ..., feature_model: _Optional[_Union[FeatureModel, _Mapping]] = ..., vectors: _Optional[_Union[Vectors, _Mapping]] = ..., gradient: _Optional[_Iterable[_Union[Numbers, _Mapping]]] = ..., adversary: _Optional[_Union[Outcomes, _Mapping]] = ..., draws: _Optional[_Iterable[_Union[Numbers, _Mapping]]] = ..., page: _Optional[bytes] = ...) -> None: ...

class AnswerColumns(_message.Message):
    __slots__ = ["chances", "deviation", "gains", "occupancy", "policy", "q", "q_action", "q_state", "values"]
    CHANCES_FIELD_NUMBER: _ClassVar[int]
    DEVIATION_FIELD_NUMBER: _ClassVar[int]
    GAINS_FIELD_NUMBER: _ClassVar[int]
    OCCUPANCY_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    Q_ACTION_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    Q_STATE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    chances: bytes
    deviation: bytes
    gains: bytes
    occupancy: bytes
    policy: bytes
    q: bytes
    q_action: bytes
    q_state: bytes
    values: bytes
    def __init__(self, values: _Optional[bytes] = ..., policy: _Optional[bytes] = ..., q_state: _Optional[bytes] = ..., q_action: _Optional[bytes] = ..., q: _Optional[bytes] = ..., occupancy: _Optional[bytes] = ..., gains: _Optional[bytes] = ..., chances: _Optional[bytes] = ..., deviation: _Optional[bytes] = ...) -> None: ...

class Approximation(_message.Message):
    __slots__ = ["bound", "error", "least_error", "rank"]
    BOUND_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    LEAST_ERROR_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    bound: float
    error: float
    least_error: float
    rank: int
    def __init__(self, error: _Optional[float] = ..., least_error: _Optional[float] = ..., bound: _Optional[float] = ..., rank: _Optional[int] = ...) -> None: ...

class BackupRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class BackupResponse(_message.Message):
    __slots__ = ["file"]
    FILE_FIELD_NUMBER: _ClassVar[int]
    file: bytes
    def __init__(self, file: _Optional[bytes] = ...) -> None: ...

class Box(_message.Message):
    __slots__ = ["columns", "high", "low"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[StateColumn]
    high: bytes
    low: bytes
    def __init__(self, low: _Optional[bytes] = ..., high: _Optional[bytes] = ..., columns: _Optional[_Iterable[_Union[StateColumn, _Mapping]]] = ...) -> None: ...

class BuildModelRequest(_message.Message):
    __slots__ = ["part"]
    PART_FIELD_NUMBER: _ClassVar[int]
    part: CreateModelRequest
    def __init__(self, part: _Optional[_Union[CreateModelRequest, _Mapping]] = ...) -> None: ...

class BuildModelResponse(_message.Message):
    __slots__ = ["model", "progress"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    model: Model
    progress: BuildProgress
    def __init__(self, progress: _Optional[_Union[BuildProgress, _Mapping]] = ..., model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class BuildProgress(_message.Message):
    __slots__ = ["states_done", "states_found", "transitions"]
    STATES_DONE_FIELD_NUMBER: _ClassVar[int]
    STATES_FOUND_FIELD_NUMBER: _ClassVar[int]
    TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    states_done: int
    states_found: int
    transitions: int
    def __init__(self, states_done: _Optional[int] = ..., states_found: _Optional[int] = ..., transitions: _Optional[int] = ...) -> None: ...

class CreateModelRequest(_message.Message):
    __slots__ = ["columns", "file", "frame", "labels", "labels_file", "nearby_files", "observations", "outcomes", "rewards", "rules", "shared", "spec", "state_rewards_file", "state_rewards_frame", "transition_rewards_file", "transition_rewards_frame"]
    class NearbyFilesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FILE_FIELD_NUMBER: _ClassVar[int]
    NEARBY_FILES_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    STATE_REWARDS_FILE_FIELD_NUMBER: _ClassVar[int]
    STATE_REWARDS_FRAME_FIELD_NUMBER: _ClassVar[int]
    TRANSITION_REWARDS_FILE_FIELD_NUMBER: _ClassVar[int]
    TRANSITION_REWARDS_FRAME_FIELD_NUMBER: _ClassVar[int]
    columns: ModelColumns
    file: bytes
    frame: Frame
    labels: Labels
    labels_file: bytes
    nearby_files: _containers.ScalarMap[str, bytes]
    observations: NumberTable
    outcomes: Outcomes
    rewards: _containers.RepeatedCompositeFieldContainer[Numbers]
    rules: Rules
    shared: SharedRequest
    spec: ModelSpec
    state_rewards_file: bytes
    state_rewards_frame: Frame
    transition_rewards_file: bytes
    transition_rewards_frame: Frame
    def __init__(self, spec: _Optional[_Union[ModelSpec, _Mapping]] = ..., columns: _Optional[_Union[ModelColumns, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ..., file: _Optional[bytes] = ..., frame: _Optional[_Union[Frame, _Mapping]] = ..., outcomes: _Optional[_Union[Outcomes, _Mapping]] = ..., observations: _Optional[_Union[NumberTable, _Mapping]] = ..., labels_file: _Optional[bytes] = ..., state_rewards_file: _Optional[bytes] = ..., transition_rewards_file: _Optional[bytes] = ..., state_rewards_frame: _Optional[_Union[Frame, _Mapping]] = ..., transition_rewards_frame: _Optional[_Union[Frame, _Mapping]] = ..., nearby_files: _Optional[_Mapping[str, bytes]] = ..., shared: _Optional[_Union[SharedRequest, _Mapping]] = ..., rules: _Optional[_Union[Rules, _Mapping]] = ..., rewards: _Optional[_Iterable[_Union[Numbers, _Mapping]]] = ...) -> None: ...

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
    __slots__ = ["feature_table", "initial_weights", "log", "policy", "spec"]
    FEATURE_TABLE_FIELD_NUMBER: _ClassVar[int]
    INITIAL_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    feature_table: NumberTable
    initial_weights: bytes
    log: LogHead
    policy: PolicySource
    spec: SessionSpec
    def __init__(self, spec: _Optional[_Union[SessionSpec, _Mapping]] = ..., policy: _Optional[_Union[PolicySource, _Mapping]] = ..., feature_table: _Optional[_Union[NumberTable, _Mapping]] = ..., initial_weights: _Optional[bytes] = ..., log: _Optional[_Union[LogHead, _Mapping]] = ...) -> None: ...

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

class Estimate(_message.Message):
    __slots__ = ["assumed_rewards", "clamped", "coverage", "fitted", "importance", "interval", "no_interval", "of", "seldom", "unsettled", "value", "warnings"]
    ASSUMED_REWARDS_FIELD_NUMBER: _ClassVar[int]
    CLAMPED_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    FITTED_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCE_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    NO_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    OF_FIELD_NUMBER: _ClassVar[int]
    SELDOM_FIELD_NUMBER: _ClassVar[int]
    UNSETTLED_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    assumed_rewards: Range
    clamped: float
    coverage: float
    fitted: float
    importance: _containers.RepeatedCompositeFieldContainer[Parameter]
    interval: Range
    no_interval: str
    of: str
    seldom: float
    unsettled: float
    value: float
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, value: _Optional[float] = ..., interval: _Optional[_Union[Range, _Mapping]] = ..., coverage: _Optional[float] = ..., seldom: _Optional[float] = ..., of: _Optional[str] = ..., fitted: _Optional[float] = ..., assumed_rewards: _Optional[_Union[Range, _Mapping]] = ..., no_interval: _Optional[str] = ..., unsettled: _Optional[float] = ..., clamped: _Optional[float] = ..., warnings: _Optional[_Iterable[str]] = ..., importance: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ...) -> None: ...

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

class Event(_message.Message):
    __slots__ = ["chances", "name"]
    CHANCES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    chances: _containers.RepeatedScalarFieldContainer[int]
    name: str
    def __init__(self, name: _Optional[str] = ..., chances: _Optional[_Iterable[int]] = ...) -> None: ...

class ExportModelRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ExportModelResponse(_message.Message):
    __slots__ = ["file"]
    FILE_FIELD_NUMBER: _ClassVar[int]
    file: bytes
    def __init__(self, file: _Optional[bytes] = ...) -> None: ...

class ExportPolicyRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ExportPolicyResponse(_message.Message):
    __slots__ = ["file"]
    FILE_FIELD_NUMBER: _ClassVar[int]
    file: bytes
    def __init__(self, file: _Optional[bytes] = ...) -> None: ...

class FeatureModel(_message.Message):
    __slots__ = ["column", "reward", "row", "transition"]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    ROW_FIELD_NUMBER: _ClassVar[int]
    TRANSITION_FIELD_NUMBER: _ClassVar[int]
    column: bytes
    reward: bytes
    row: bytes
    transition: bytes
    def __init__(self, reward: _Optional[bytes] = ..., row: _Optional[bytes] = ..., column: _Optional[bytes] = ..., transition: _Optional[bytes] = ...) -> None: ...

class FindCompanionsRequest(_message.Message):
    __slots__ = ["has_labels", "model", "rewards"]
    HAS_LABELS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    has_labels: bool
    model: Neighbours
    rewards: Neighbours
    def __init__(self, model: _Optional[_Union[Neighbours, _Mapping]] = ..., rewards: _Optional[_Union[Neighbours, _Mapping]] = ..., has_labels: bool = ...) -> None: ...

class FindCompanionsResponse(_message.Message):
    __slots__ = ["beside_model", "beside_rewards", "labels"]
    BESIDE_MODEL_FIELD_NUMBER: _ClassVar[int]
    BESIDE_REWARDS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    beside_model: _containers.RepeatedScalarFieldContainer[bytes]
    beside_rewards: _containers.RepeatedScalarFieldContainer[bytes]
    labels: bytes
    def __init__(self, labels: _Optional[bytes] = ..., beside_model: _Optional[_Iterable[bytes]] = ..., beside_rewards: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Formulas(_message.Message):
    __slots__ = ["graph", "results"]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    graph: Graph
    results: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, graph: _Optional[_Union[Graph, _Mapping]] = ..., results: _Optional[_Iterable[int]] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ["columns"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[FrameColumn]
    def __init__(self, columns: _Optional[_Iterable[_Union[FrameColumn, _Mapping]]] = ...) -> None: ...

class FrameColumn(_message.Message):
    __slots__ = ["code", "name", "number", "text"]
    CODE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    code: bytes
    name: str
    number: bytes
    text: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., number: _Optional[bytes] = ..., code: _Optional[bytes] = ..., text: _Optional[_Iterable[str]] = ...) -> None: ...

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

class Graph(_message.Message):
    __slots__ = ["nodes", "table"]
    NODES_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    table: bytes
    def __init__(self, nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., table: _Optional[bytes] = ...) -> None: ...

class ImportLogRequest(_message.Message):
    __slots__ = ["columns", "exact_labels", "file", "frame", "session", "sort"]
    class ColumnsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    EXACT_LABELS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.ScalarMap[str, str]
    exact_labels: bool
    file: bytes
    frame: Frame
    session: str
    sort: bool
    def __init__(self, session: _Optional[str] = ..., file: _Optional[bytes] = ..., columns: _Optional[_Mapping[str, str]] = ..., exact_labels: bool = ..., frame: _Optional[_Union[Frame, _Mapping]] = ..., sort: bool = ...) -> None: ...

class ImportLogResponse(_message.Message):
    __slots__ = ["notes", "session"]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    notes: _containers.RepeatedScalarFieldContainer[str]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class InspectModelRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class InspectModelResponse(_message.Message):
    __slots__ = ["closed_classes", "distinguishable", "guaranteed", "irreducible", "period", "reason", "reset_action", "reset_observation"]
    CLOSED_CLASSES_FIELD_NUMBER: _ClassVar[int]
    DISTINGUISHABLE_FIELD_NUMBER: _ClassVar[int]
    GUARANTEED_FIELD_NUMBER: _ClassVar[int]
    IRREDUCIBLE_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RESET_ACTION_FIELD_NUMBER: _ClassVar[int]
    RESET_OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    closed_classes: int
    distinguishable: _containers.RepeatedScalarFieldContainer[str]
    guaranteed: bool
    irreducible: bool
    period: int
    reason: str
    reset_action: _containers.RepeatedScalarFieldContainer[str]
    reset_observation: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, irreducible: bool = ..., closed_classes: _Optional[int] = ..., period: _Optional[int] = ..., distinguishable: _Optional[_Iterable[str]] = ..., reset_action: _Optional[_Iterable[str]] = ..., reset_observation: _Optional[_Iterable[str]] = ..., guaranteed: bool = ..., reason: _Optional[str] = ...) -> None: ...

class Labels(_message.Message):
    __slots__ = ["action_valuations", "actions", "observations", "state_valuations", "states"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    ACTION_VALUATIONS_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STATE_VALUATIONS_FIELD_NUMBER: _ClassVar[int]
    action_valuations: Valuations
    actions: _containers.RepeatedScalarFieldContainer[str]
    observations: _containers.RepeatedScalarFieldContainer[str]
    state_valuations: Valuations
    states: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, states: _Optional[_Iterable[str]] = ..., actions: _Optional[_Iterable[str]] = ..., observations: _Optional[_Iterable[str]] = ..., state_valuations: _Optional[_Union[Valuations, _Mapping]] = ..., action_valuations: _Optional[_Union[Valuations, _Mapping]] = ...) -> None: ...

class LearnedRules(_message.Message):
    __slots__ = ["lines", "loss", "share"]
    LINES_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    lines: _containers.RepeatedScalarFieldContainer[str]
    loss: float
    share: float
    def __init__(self, lines: _Optional[_Iterable[str]] = ..., share: _Optional[float] = ..., loss: _Optional[float] = ...) -> None: ...

class LeaveRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class LeaveResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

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

class ListSolvesRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListSolvesResponse(_message.Message):
    __slots__ = ["solves"]
    SOLVES_FIELD_NUMBER: _ClassVar[int]
    solves: _containers.RepeatedCompositeFieldContainer[RunningSolve]
    def __init__(self, solves: _Optional[_Iterable[_Union[RunningSolve, _Mapping]]] = ...) -> None: ...

class LogHead(_message.Message):
    __slots__ = ["columns", "file"]
    class ColumnsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.ScalarMap[str, str]
    file: bytes
    def __init__(self, file: _Optional[bytes] = ..., columns: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ["action_variables", "actions", "cluster", "costs", "gamma", "has_start", "intervals", "name", "notes", "observations", "pairs", "parameters", "properties", "rates", "rewards", "state_variables", "states", "stored_rows", "terminal_states", "transitions", "unbuilt"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    ACTION_VARIABLES_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    COSTS_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    HAS_START_FIELD_NUMBER: _ClassVar[int]
    INTERVALS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    RATES_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STATE_VARIABLES_FIELD_NUMBER: _ClassVar[int]
    STORED_ROWS_FIELD_NUMBER: _ClassVar[int]
    TERMINAL_STATES_FIELD_NUMBER: _ClassVar[int]
    TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    UNBUILT_FIELD_NUMBER: _ClassVar[int]
    action_variables: _containers.RepeatedCompositeFieldContainer[Variable]
    actions: int
    cluster: bool
    costs: bool
    gamma: float
    has_start: bool
    intervals: bool
    name: str
    notes: _containers.RepeatedScalarFieldContainer[str]
    observations: int
    pairs: int
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    properties: _containers.RepeatedCompositeFieldContainer[Property]
    rates: bool
    rewards: _containers.RepeatedScalarFieldContainer[str]
    state_variables: _containers.RepeatedCompositeFieldContainer[Variable]
    states: int
    stored_rows: int
    terminal_states: int
    transitions: int
    unbuilt: bool
    def __init__(self, name: _Optional[str] = ..., states: _Optional[int] = ..., actions: _Optional[int] = ..., pairs: _Optional[int] = ..., transitions: _Optional[int] = ..., stored_rows: _Optional[int] = ..., terminal_states: _Optional[int] = ..., gamma: _Optional[float] = ..., costs: bool = ..., has_start: bool = ..., notes: _Optional[_Iterable[str]] = ..., observations: _Optional[int] = ..., rates: bool = ..., rewards: _Optional[_Iterable[str]] = ..., parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., properties: _Optional[_Iterable[_Union[Property, _Mapping]]] = ..., state_variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., action_variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., unbuilt: bool = ..., intervals: bool = ..., cluster: bool = ...) -> None: ...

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
    __slots__ = ["cluster", "columns", "costs", "exact_labels", "expected_pairs", "expected_transitions", "gamma", "name", "normalize", "parameters", "properties", "rates", "start", "states", "unbuilt"]
    class ColumnsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    COSTS_FIELD_NUMBER: _ClassVar[int]
    EXACT_LABELS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_PAIRS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    RATES_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    UNBUILT_FIELD_NUMBER: _ClassVar[int]
    cluster: bool
    columns: _containers.ScalarMap[str, str]
    costs: bool
    exact_labels: bool
    expected_pairs: int
    expected_transitions: int
    gamma: float
    name: str
    normalize: bool
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    properties: bytes
    rates: bool
    start: str
    states: int
    unbuilt: bool
    def __init__(self, name: _Optional[str] = ..., states: _Optional[int] = ..., gamma: _Optional[float] = ..., costs: bool = ..., expected_pairs: _Optional[int] = ..., expected_transitions: _Optional[int] = ..., start: _Optional[str] = ..., columns: _Optional[_Mapping[str, str]] = ..., normalize: bool = ..., exact_labels: bool = ..., rates: bool = ..., parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., properties: _Optional[bytes] = ..., unbuilt: bool = ..., cluster: bool = ...) -> None: ...

class Neighbours(_message.Message):
    __slots__ = ["folder", "name"]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    folder: _containers.RepeatedScalarFieldContainer[bytes]
    name: bytes
    def __init__(self, name: _Optional[bytes] = ..., folder: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Node(_message.Message):
    __slots__ = ["index", "number", "operands", "operation", "size"]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    OPERANDS_FIELD_NUMBER: _ClassVar[int]
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    index: int
    number: float
    operands: _containers.RepeatedScalarFieldContainer[int]
    operation: Operation
    size: int
    def __init__(self, operation: _Optional[_Union[Operation, str]] = ..., operands: _Optional[_Iterable[int]] = ..., number: _Optional[float] = ..., index: _Optional[int] = ..., size: _Optional[int] = ...) -> None: ...

class NumberTable(_message.Message):
    __slots__ = ["column", "columns", "entries", "file", "frame", "value"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    column: bytes
    columns: int
    entries: bytes
    file: bytes
    frame: Frame
    value: bytes
    def __init__(self, file: _Optional[bytes] = ..., frame: _Optional[_Union[Frame, _Mapping]] = ..., columns: _Optional[int] = ..., entries: _Optional[bytes] = ..., column: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...

class Numbers(_message.Message):
    __slots__ = ["name", "shape", "values"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    values: bytes
    def __init__(self, name: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., values: _Optional[bytes] = ...) -> None: ...

class Outcomes(_message.Message):
    __slots__ = ["action", "high", "low", "next_state", "probability", "reward", "state", "terminated"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    NEXT_STATE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    high: bytes
    low: bytes
    next_state: bytes
    probability: bytes
    reward: bytes
    state: bytes
    terminated: bytes
    def __init__(self, state: _Optional[bytes] = ..., action: _Optional[bytes] = ..., next_state: _Optional[bytes] = ..., probability: _Optional[bytes] = ..., reward: _Optional[bytes] = ..., terminated: _Optional[bytes] = ..., low: _Optional[bytes] = ..., high: _Optional[bytes] = ...) -> None: ...

class Page(_message.Message):
    __slots__ = ["size", "token"]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    size: int
    token: str
    def __init__(self, size: _Optional[int] = ..., token: _Optional[str] = ...) -> None: ...

class Parameter(_message.Message):
    __slots__ = ["name", "value"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: float
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...

class Period(_message.Message):
    __slots__ = ["mean_return", "td_error", "transitions"]
    MEAN_RETURN_FIELD_NUMBER: _ClassVar[int]
    TD_ERROR_FIELD_NUMBER: _ClassVar[int]
    TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    mean_return: float
    td_error: float
    transitions: int
    def __init__(self, transitions: _Optional[int] = ..., mean_return: _Optional[float] = ..., td_error: _Optional[float] = ...) -> None: ...

class Phase(_message.Message):
    __slots__ = ["error_bound", "name", "steps", "work"]
    ERROR_BOUND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    WORK_FIELD_NUMBER: _ClassVar[int]
    error_bound: float
    name: str
    steps: int
    work: float
    def __init__(self, name: _Optional[str] = ..., steps: _Optional[int] = ..., work: _Optional[float] = ..., error_bound: _Optional[float] = ...) -> None: ...

class Policy(_message.Message):
    __slots__ = ["box", "deterministic", "features", "name", "stages", "states", "vectors"]
    BOX_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    box: Box
    deterministic: bool
    features: str
    name: str
    stages: int
    states: int
    vectors: int
    def __init__(self, name: _Optional[str] = ..., states: _Optional[int] = ..., deterministic: bool = ..., box: _Optional[_Union[Box, _Mapping]] = ..., features: _Optional[str] = ..., vectors: _Optional[int] = ..., stages: _Optional[int] = ...) -> None: ...

class PolicyColumns(_message.Message):
    __slots__ = ["action", "probability", "stage", "state"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    probability: bytes
    stage: bytes
    state: bytes
    def __init__(self, state: _Optional[bytes] = ..., action: _Optional[bytes] = ..., probability: _Optional[bytes] = ..., stage: _Optional[bytes] = ...) -> None: ...

class PolicyRules(_message.Message):
    __slots__ = ["error_bound", "lines", "loss", "share"]
    ERROR_BOUND_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    error_bound: float
    lines: _containers.RepeatedScalarFieldContainer[str]
    loss: float
    share: float
    def __init__(self, lines: _Optional[_Iterable[str]] = ..., share: _Optional[float] = ..., loss: _Optional[float] = ..., error_bound: _Optional[float] = ...) -> None: ...

class PolicySource(_message.Message):
    __slots__ = ["columns", "exact_labels", "file", "file_columns", "formulas", "frame", "labels", "name", "uniform", "vectors"]
    class FileColumnsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    EXACT_LABELS_FIELD_NUMBER: _ClassVar[int]
    FILE_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    FORMULAS_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    UNIFORM_FIELD_NUMBER: _ClassVar[int]
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    columns: PolicyColumns
    exact_labels: bool
    file: bytes
    file_columns: _containers.ScalarMap[str, str]
    formulas: Formulas
    frame: Frame
    labels: Labels
    name: str
    uniform: bool
    vectors: Vectors
    def __init__(self, name: _Optional[str] = ..., uniform: bool = ..., file: _Optional[bytes] = ..., columns: _Optional[_Union[PolicyColumns, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ..., vectors: _Optional[_Union[Vectors, _Mapping]] = ..., frame: _Optional[_Union[Frame, _Mapping]] = ..., file_columns: _Optional[_Mapping[str, str]] = ..., exact_labels: bool = ..., formulas: _Optional[_Union[Formulas, _Mapping]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ["building", "error_bound", "iterations", "seconds", "tolerance"]
    BUILDING_FIELD_NUMBER: _ClassVar[int]
    ERROR_BOUND_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    building: BuildProgress
    error_bound: float
    iterations: int
    seconds: float
    tolerance: float
    def __init__(self, iterations: _Optional[int] = ..., error_bound: _Optional[float] = ..., tolerance: _Optional[float] = ..., seconds: _Optional[float] = ..., building: _Optional[_Union[BuildProgress, _Mapping]] = ...) -> None: ...

class Property(_message.Message):
    __slots__ = ["name", "text"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    name: str
    text: str
    def __init__(self, name: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class Quantile(_message.Message):
    __slots__ = ["interval", "level", "tail_interval", "tail_mean", "value"]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    TAIL_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    TAIL_MEAN_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    interval: Range
    level: float
    tail_interval: Range
    tail_mean: float
    value: float
    def __init__(self, level: _Optional[float] = ..., value: _Optional[float] = ..., interval: _Optional[_Union[Range, _Mapping]] = ..., tail_mean: _Optional[float] = ..., tail_interval: _Optional[_Union[Range, _Mapping]] = ...) -> None: ...

class QueryRequest(_message.Message):
    __slots__ = ["against", "against_actions", "against_logged", "all_states", "allowed", "chance", "estimate", "feature_model", "kept_states", "q", "report", "rules", "session", "state", "state_vector", "valuations", "weights"]
    AGAINST_ACTIONS_FIELD_NUMBER: _ClassVar[int]
    AGAINST_FIELD_NUMBER: _ClassVar[int]
    AGAINST_LOGGED_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    ALL_STATES_FIELD_NUMBER: _ClassVar[int]
    CHANCE_FIELD_NUMBER: _ClassVar[int]
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    FEATURE_MODEL_FIELD_NUMBER: _ClassVar[int]
    KEPT_STATES_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATE_VECTOR_FIELD_NUMBER: _ClassVar[int]
    VALUATIONS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    against: PolicySource
    against_actions: bytes
    against_logged: bool
    all_states: bool
    allowed: bytes
    chance: bytes
    estimate: bool
    feature_model: bool
    kept_states: bool
    q: bool
    report: bool
    rules: bool
    session: str
    state: bytes
    state_vector: bytes
    valuations: bool
    weights: bool
    def __init__(self, session: _Optional[str] = ..., all_states: bool = ..., q: bool = ..., weights: bool = ..., feature_model: bool = ..., estimate: bool = ..., state: _Optional[bytes] = ..., state_vector: _Optional[bytes] = ..., allowed: _Optional[bytes] = ..., chance: _Optional[bytes] = ..., against: _Optional[_Union[PolicySource, _Mapping]] = ..., against_logged: bool = ..., valuations: bool = ..., rules: bool = ..., kept_states: bool = ..., against_actions: _Optional[bytes] = ..., report: bool = ...) -> None: ...

class QueryResponse(_message.Message):
    __slots__ = ["coverage", "estimate", "feature_model", "kept_states", "labels", "page", "policy", "q", "rules", "values", "warning", "weights"]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    FEATURE_MODEL_FIELD_NUMBER: _ClassVar[int]
    KEPT_STATES_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    coverage: bytes
    estimate: Estimate
    feature_model: FeatureModel
    kept_states: bytes
    labels: Labels
    page: bytes
    policy: bytes
    q: bytes
    rules: LearnedRules
    values: bytes
    warning: str
    weights: Weights
    def __init__(self, values: _Optional[bytes] = ..., policy: _Optional[bytes] = ..., coverage: _Optional[bytes] = ..., q: _Optional[bytes] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ..., weights: _Optional[_Union[Weights, _Mapping]] = ..., feature_model: _Optional[_Union[FeatureModel, _Mapping]] = ..., kept_states: _Optional[bytes] = ..., page: _Optional[bytes] = ..., estimate: _Optional[_Union[Estimate, _Mapping]] = ..., rules: _Optional[_Union[LearnedRules, _Mapping]] = ..., warning: _Optional[str] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ["adversary", "at", "at_least", "at_most", "average", "confidence", "draw_table", "draws", "duration", "episodes", "feature_model", "feature_table", "features", "gamma", "gradient", "horizon", "initial_values", "labels", "minimize", "mixture", "model", "occupancy", "optimistic", "parameters", "probabilities", "property", "q", "quantiles", "radius", "reach", "report", "reward", "reward_table", "rewards", "rules", "seed", "spread", "stage_table", "stages", "state_weights", "summary_only", "target", "target_formula", "targets", "temperature", "terminal_values", "time_limit", "tolerance", "totals", "valuations", "varied", "varied_mixture", "weighting"]
    ADVERSARY_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    AT_LEAST_FIELD_NUMBER: _ClassVar[int]
    AT_MOST_FIELD_NUMBER: _ClassVar[int]
    AVERAGE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    DRAWS_FIELD_NUMBER: _ClassVar[int]
    DRAW_TABLE_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    FEATURE_MODEL_FIELD_NUMBER: _ClassVar[int]
    FEATURE_TABLE_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    INITIAL_VALUES_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LAMBDA_FIELD_NUMBER: _ClassVar[int]
    MINIMIZE_FIELD_NUMBER: _ClassVar[int]
    MIXTURE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OCCUPANCY_FIELD_NUMBER: _ClassVar[int]
    OPTIMISTIC_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    PROPERTY_FIELD_NUMBER: _ClassVar[int]
    QUANTILES_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    REACH_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    REWARD_TABLE_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SPREAD_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    STAGE_TABLE_FIELD_NUMBER: _ClassVar[int]
    STATE_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_ONLY_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TARGET_FORMULA_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    TERMINAL_VALUES_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    TOTALS_FIELD_NUMBER: _ClassVar[int]
    VALUATIONS_FIELD_NUMBER: _ClassVar[int]
    VARIED_FIELD_NUMBER: _ClassVar[int]
    VARIED_MIXTURE_FIELD_NUMBER: _ClassVar[int]
    WEIGHTING_FIELD_NUMBER: _ClassVar[int]
    adversary: bool
    at: _containers.RepeatedScalarFieldContainer[str]
    at_least: _containers.RepeatedCompositeFieldContainer[Parameter]
    at_most: _containers.RepeatedCompositeFieldContainer[Parameter]
    average: bool
    confidence: float
    draw_table: NumberTable
    draws: int
    duration: float
    episodes: int
    feature_model: bool
    feature_table: NumberTable
    features: str
    gamma: float
    gradient: bool
    horizon: int
    initial_values: NumberTable
    labels: bool
    minimize: bool
    mixture: _containers.RepeatedCompositeFieldContainer[Parameter]
    model: str
    occupancy: bool
    optimistic: bool
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    probabilities: Numbers
    property: str
    q: bool
    quantiles: bytes
    radius: float
    reach: bool
    report: bool
    reward: str
    reward_table: NumberTable
    rewards: _containers.RepeatedCompositeFieldContainer[Numbers]
    rules: bool
    seed: int
    spread: bool
    stage_table: NumberTable
    stages: bool
    state_weights: NumberTable
    summary_only: bool
    target: str
    target_formula: Formulas
    targets: _containers.RepeatedScalarFieldContainer[str]
    temperature: float
    terminal_values: NumberTable
    time_limit: float
    tolerance: float
    totals: bool
    valuations: bool
    varied: _containers.RepeatedCompositeFieldContainer[Numbers]
    varied_mixture: _containers.RepeatedCompositeFieldContainer[Numbers]
    weighting: str
    def __init__(self, model: _Optional[str] = ..., gamma: _Optional[float] = ..., horizon: _Optional[int] = ..., duration: _Optional[float] = ..., average: bool = ..., minimize: bool = ..., tolerance: _Optional[float] = ..., time_limit: _Optional[float] = ..., q: bool = ..., occupancy: bool = ..., stages: bool = ..., labels: bool = ..., valuations: bool = ..., summary_only: bool = ..., reward: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., property: _Optional[str] = ..., terminal_values: _Optional[_Union[NumberTable, _Mapping]] = ..., features: _Optional[str] = ..., feature_table: _Optional[_Union[NumberTable, _Mapping]] = ..., weighting: _Optional[str] = ..., state_weights: _Optional[_Union[NumberTable, _Mapping]] = ..., feature_model: bool = ..., episodes: _Optional[int] = ..., seed: _Optional[int] = ..., target: _Optional[str] = ..., targets: _Optional[_Iterable[str]] = ..., target_formula: _Optional[_Union[Formulas, _Mapping]] = ..., reach: bool = ..., mixture: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., rewards: _Optional[_Iterable[_Union[Numbers, _Mapping]]] = ..., probabilities: _Optional[_Union[Numbers, _Mapping]] = ..., varied: _Optional[_Iterable[_Union[Numbers, _Mapping]]] = ..., reward_table: _Optional[_Union[NumberTable, _Mapping]] = ..., stage_table: _Optional[_Union[NumberTable, _Mapping]] = ..., initial_values: _Optional[_Union[NumberTable, _Mapping]] = ..., draws: _Optional[int] = ..., varied_mixture: _Optional[_Iterable[_Union[Numbers, _Mapping]]] = ..., draw_table: _Optional[_Union[NumberTable, _Mapping]] = ..., totals: bool = ..., at_most: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., at_least: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., temperature: _Optional[float] = ..., gradient: bool = ..., radius: _Optional[float] = ..., confidence: _Optional[float] = ..., optimistic: bool = ..., adversary: bool = ..., spread: bool = ..., quantiles: _Optional[bytes] = ..., rules: bool = ..., report: bool = ..., at: _Optional[_Iterable[str]] = ..., **kwargs) -> None: ...

class Range(_message.Message):
    __slots__ = ["high", "low"]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    high: float
    low: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class ReadModelRequest(_message.Message):
    __slots__ = ["name", "valuations"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUATIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    valuations: bool
    def __init__(self, name: _Optional[str] = ..., valuations: bool = ...) -> None: ...

class ReadModelResponse(_message.Message):
    __slots__ = ["labels", "outcomes"]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    labels: Labels
    outcomes: Outcomes
    def __init__(self, outcomes: _Optional[_Union[Outcomes, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ...) -> None: ...

class ReadPolicyRequest(_message.Message):
    __slots__ = ["name", "valuations"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUATIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    valuations: bool
    def __init__(self, name: _Optional[str] = ..., valuations: bool = ...) -> None: ...

class ReadPolicyResponse(_message.Message):
    __slots__ = ["columns", "labels", "vectors", "weights"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    columns: PolicyColumns
    labels: Labels
    vectors: Vectors
    weights: Weights
    def __init__(self, columns: _Optional[_Union[PolicyColumns, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ..., weights: _Optional[_Union[Weights, _Mapping]] = ..., vectors: _Optional[_Union[Vectors, _Mapping]] = ...) -> None: ...

class RestoreRequest(_message.Message):
    __slots__ = ["file"]
    FILE_FIELD_NUMBER: _ClassVar[int]
    file: bytes
    def __init__(self, file: _Optional[bytes] = ...) -> None: ...

class RestoreResponse(_message.Message):
    __slots__ = ["models", "policies", "sessions"]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    models: int
    policies: int
    sessions: int
    def __init__(self, models: _Optional[int] = ..., policies: _Optional[int] = ..., sessions: _Optional[int] = ...) -> None: ...

class Reward(_message.Message):
    __slots__ = ["flow", "name", "step"]
    FLOW_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    flow: int
    name: str
    step: int
    def __init__(self, name: _Optional[str] = ..., step: _Optional[int] = ..., flow: _Optional[int] = ...) -> None: ...

class Rules(_message.Message):
    __slots__ = ["actions", "allowed", "ends", "events", "graph", "parameters", "reachable", "rewards", "start", "states", "updates"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    ENDS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    REACHABLE_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    UPDATES_FIELD_NUMBER: _ClassVar[int]
    actions: _containers.RepeatedCompositeFieldContainer[Variable]
    allowed: int
    ends: int
    events: _containers.RepeatedCompositeFieldContainer[Event]
    graph: Graph
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    reachable: bool
    rewards: _containers.RepeatedCompositeFieldContainer[Reward]
    start: bytes
    states: _containers.RepeatedCompositeFieldContainer[Variable]
    updates: _containers.RepeatedCompositeFieldContainer[Update]
    def __init__(self, graph: _Optional[_Union[Graph, _Mapping]] = ..., states: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., actions: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., updates: _Optional[_Iterable[_Union[Update, _Mapping]]] = ..., rewards: _Optional[_Iterable[_Union[Reward, _Mapping]]] = ..., allowed: _Optional[int] = ..., ends: _Optional[int] = ..., start: _Optional[bytes] = ..., reachable: bool = ...) -> None: ...

class RunningSolve(_message.Message):
    __slots__ = ["evaluate", "model", "progress", "queued"]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    evaluate: bool
    model: str
    progress: _containers.RepeatedCompositeFieldContainer[Progress]
    queued: bool
    def __init__(self, model: _Optional[str] = ..., evaluate: bool = ..., queued: bool = ..., progress: _Optional[_Iterable[_Union[Progress, _Mapping]]] = ...) -> None: ...

class SaveModelRequest(_message.Message):
    __slots__ = ["name", "session"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    session: str
    def __init__(self, session: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class SaveModelResponse(_message.Message):
    __slots__ = ["model"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class SavePolicyRequest(_message.Message):
    __slots__ = ["name", "session"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    session: str
    def __init__(self, session: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class SavePolicyResponse(_message.Message):
    __slots__ = ["policy"]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    policy: Policy
    def __init__(self, policy: _Optional[_Union[Policy, _Mapping]] = ...) -> None: ...

class Session(_message.Message):
    __slots__ = ["breaks", "clamped", "diverged", "episodes", "guarantee", "history", "spec", "transitions", "warning"]
    BREAKS_FIELD_NUMBER: _ClassVar[int]
    CLAMPED_FIELD_NUMBER: _ClassVar[int]
    DIVERGED_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    GUARANTEE_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    breaks: int
    clamped: int
    diverged: bool
    episodes: int
    guarantee: str
    history: _containers.RepeatedCompositeFieldContainer[Period]
    spec: SessionSpec
    transitions: int
    warning: str
    def __init__(self, spec: _Optional[_Union[SessionSpec, _Mapping]] = ..., transitions: _Optional[int] = ..., episodes: _Optional[int] = ..., breaks: _Optional[int] = ..., clamped: _Optional[int] = ..., guarantee: _Optional[str] = ..., diverged: bool = ..., warning: _Optional[str] = ..., history: _Optional[_Iterable[_Union[Period, _Mapping]]] = ...) -> None: ...

class SessionSpec(_message.Message):
    __slots__ = ["actions", "box", "caution", "epsilon", "every_visit", "exploration_decay", "features", "gamma", "method", "minimize", "model", "name", "replacing_traces", "return_range", "reward_range", "sampled_rewards", "seed", "semi_gradient", "states", "step_decay", "step_size", "temperature"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    CAUTION_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    EVERY_VISIT_FIELD_NUMBER: _ClassVar[int]
    EXPLORATION_DECAY_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    LAMBDA_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    MINIMIZE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REPLACING_TRACES_FIELD_NUMBER: _ClassVar[int]
    RETURN_RANGE_FIELD_NUMBER: _ClassVar[int]
    REWARD_RANGE_FIELD_NUMBER: _ClassVar[int]
    SAMPLED_REWARDS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SEMI_GRADIENT_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STEP_DECAY_FIELD_NUMBER: _ClassVar[int]
    STEP_SIZE_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    actions: int
    box: Box
    caution: float
    epsilon: float
    every_visit: bool
    exploration_decay: float
    features: str
    gamma: float
    method: str
    minimize: bool
    model: str
    name: str
    replacing_traces: bool
    return_range: Range
    reward_range: Range
    sampled_rewards: bool
    seed: int
    semi_gradient: bool
    states: int
    step_decay: float
    step_size: float
    temperature: float
    def __init__(self, name: _Optional[str] = ..., states: _Optional[int] = ..., actions: _Optional[int] = ..., box: _Optional[_Union[Box, _Mapping]] = ..., model: _Optional[str] = ..., sampled_rewards: bool = ..., method: _Optional[str] = ..., gamma: _Optional[float] = ..., features: _Optional[str] = ..., minimize: bool = ..., replacing_traces: bool = ..., every_visit: bool = ..., semi_gradient: bool = ..., step_size: _Optional[float] = ..., step_decay: _Optional[float] = ..., epsilon: _Optional[float] = ..., temperature: _Optional[float] = ..., exploration_decay: _Optional[float] = ..., seed: _Optional[int] = ..., reward_range: _Optional[_Union[Range, _Mapping]] = ..., return_range: _Optional[_Union[Range, _Mapping]] = ..., caution: _Optional[float] = ..., **kwargs) -> None: ...

class SharedRequest(_message.Message):
    __slots__ = ["offset", "size", "ticket"]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    offset: int
    size: int
    ticket: int
    def __init__(self, offset: _Optional[int] = ..., size: _Optional[int] = ..., ticket: _Optional[int] = ...) -> None: ...

class SimulateRequest(_message.Message):
    __slots__ = ["episodes", "max_steps", "model", "parameters", "policy", "reward", "seed", "valuations"]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    MAX_STEPS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    VALUATIONS_FIELD_NUMBER: _ClassVar[int]
    episodes: int
    max_steps: int
    model: str
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    policy: PolicySource
    reward: str
    seed: int
    valuations: bool
    def __init__(self, model: _Optional[str] = ..., policy: _Optional[_Union[PolicySource, _Mapping]] = ..., episodes: _Optional[int] = ..., max_steps: _Optional[int] = ..., seed: _Optional[int] = ..., reward: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., valuations: bool = ...) -> None: ...

class SimulateResponse(_message.Message):
    __slots__ = ["labels", "transitions"]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    labels: Labels
    transitions: Transitions
    def __init__(self, transitions: _Optional[_Union[Transitions, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ...) -> None: ...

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

class StateColumn(_message.Message):
    __slots__ = ["categories", "name", "of_policy"]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OF_POLICY_FIELD_NUMBER: _ClassVar[int]
    categories: _containers.RepeatedScalarFieldContainer[str]
    name: str
    of_policy: bool
    def __init__(self, name: _Optional[str] = ..., categories: _Optional[_Iterable[str]] = ..., of_policy: bool = ...) -> None: ...

class StreamRequest(_message.Message):
    __slots__ = ["act_in_lane", "act_on", "act_on_vector", "allowed", "beliefs", "greedy", "hurry", "keep_up", "producer", "quiet", "sequence", "session", "transitions"]
    ACT_IN_LANE_FIELD_NUMBER: _ClassVar[int]
    ACT_ON_FIELD_NUMBER: _ClassVar[int]
    ACT_ON_VECTOR_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    BELIEFS_FIELD_NUMBER: _ClassVar[int]
    GREEDY_FIELD_NUMBER: _ClassVar[int]
    HURRY_FIELD_NUMBER: _ClassVar[int]
    KEEP_UP_FIELD_NUMBER: _ClassVar[int]
    PRODUCER_FIELD_NUMBER: _ClassVar[int]
    QUIET_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    act_in_lane: bytes
    act_on: bytes
    act_on_vector: bytes
    allowed: bytes
    beliefs: bool
    greedy: bool
    hurry: bool
    keep_up: bool
    producer: str
    quiet: bool
    sequence: int
    session: str
    transitions: Transitions
    def __init__(self, session: _Optional[str] = ..., producer: _Optional[str] = ..., sequence: _Optional[int] = ..., transitions: _Optional[_Union[Transitions, _Mapping]] = ..., act_on: _Optional[bytes] = ..., act_on_vector: _Optional[bytes] = ..., act_in_lane: _Optional[bytes] = ..., beliefs: bool = ..., allowed: _Optional[bytes] = ..., greedy: bool = ..., quiet: bool = ..., hurry: bool = ..., keep_up: bool = ...) -> None: ...

class StreamResponse(_message.Message):
    __slots__ = ["action", "belief", "probability", "safe_sequence"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    BELIEF_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SAFE_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    belief: bytes
    probability: bytes
    safe_sequence: int
    def __init__(self, safe_sequence: _Optional[int] = ..., action: _Optional[bytes] = ..., probability: _Optional[bytes] = ..., belief: _Optional[bytes] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ["action", "actions", "approximation", "error_bound", "gain", "interval", "iterations", "lower_bound", "notes", "occupancy_error", "phases", "quantiles", "rules", "seconds", "start_error_bound", "start_range", "start_value", "states", "stop_reason", "tolerance", "totals", "upper_bound"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    APPROXIMATION_FIELD_NUMBER: _ClassVar[int]
    ERROR_BOUND_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    LOWER_BOUND_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    OCCUPANCY_ERROR_FIELD_NUMBER: _ClassVar[int]
    PHASES_FIELD_NUMBER: _ClassVar[int]
    QUANTILES_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    START_ERROR_BOUND_FIELD_NUMBER: _ClassVar[int]
    START_RANGE_FIELD_NUMBER: _ClassVar[int]
    START_VALUE_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    TOTALS_FIELD_NUMBER: _ClassVar[int]
    UPPER_BOUND_FIELD_NUMBER: _ClassVar[int]
    action: int
    actions: int
    approximation: Approximation
    error_bound: float
    gain: float
    interval: Range
    iterations: int
    lower_bound: float
    notes: _containers.RepeatedScalarFieldContainer[str]
    occupancy_error: float
    phases: _containers.RepeatedCompositeFieldContainer[Phase]
    quantiles: _containers.RepeatedCompositeFieldContainer[Quantile]
    rules: PolicyRules
    seconds: float
    start_error_bound: float
    start_range: Range
    start_value: float
    states: int
    stop_reason: StopReason
    tolerance: float
    totals: _containers.RepeatedCompositeFieldContainer[Total]
    upper_bound: float
    def __init__(self, stop_reason: _Optional[_Union[StopReason, str]] = ..., error_bound: _Optional[float] = ..., tolerance: _Optional[float] = ..., start_value: _Optional[float] = ..., start_error_bound: _Optional[float] = ..., start_range: _Optional[_Union[Range, _Mapping]] = ..., gain: _Optional[float] = ..., occupancy_error: _Optional[float] = ..., states: _Optional[int] = ..., actions: _Optional[int] = ..., iterations: _Optional[int] = ..., seconds: _Optional[float] = ..., notes: _Optional[_Iterable[str]] = ..., phases: _Optional[_Iterable[_Union[Phase, _Mapping]]] = ..., approximation: _Optional[_Union[Approximation, _Mapping]] = ..., lower_bound: _Optional[float] = ..., upper_bound: _Optional[float] = ..., action: _Optional[int] = ..., interval: _Optional[_Union[Range, _Mapping]] = ..., totals: _Optional[_Iterable[_Union[Total, _Mapping]]] = ..., quantiles: _Optional[_Iterable[_Union[Quantile, _Mapping]]] = ..., rules: _Optional[_Union[PolicyRules, _Mapping]] = ...) -> None: ...

class Total(_message.Message):
    __slots__ = ["error_bound", "name", "price", "value"]
    ERROR_BOUND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    error_bound: float
    name: str
    price: float
    value: float
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ..., error_bound: _Optional[float] = ..., price: _Optional[float] = ...) -> None: ...

class TrainRequest(_message.Message):
    __slots__ = ["max_steps", "model", "parameters", "policy", "reward", "seed", "session", "steps"]
    MAX_STEPS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    max_steps: int
    model: str
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    policy: PolicySource
    reward: str
    seed: int
    session: str
    steps: int
    def __init__(self, session: _Optional[str] = ..., model: _Optional[str] = ..., steps: _Optional[int] = ..., policy: _Optional[_Union[PolicySource, _Mapping]] = ..., max_steps: _Optional[int] = ..., seed: _Optional[int] = ..., reward: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ...) -> None: ...

class TrainResponse(_message.Message):
    __slots__ = ["episodes", "mean_return", "steps"]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    MEAN_RETURN_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    episodes: int
    mean_return: float
    steps: int
    def __init__(self, steps: _Optional[int] = ..., episodes: _Optional[int] = ..., mean_return: _Optional[float] = ...) -> None: ...

class Transitions(_message.Message):
    __slots__ = ["action", "holding_time", "lane", "next_state", "next_state_vector", "observation", "probability", "reward", "state", "state_vector", "terminated", "truncated"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    HOLDING_TIME_FIELD_NUMBER: _ClassVar[int]
    LANE_FIELD_NUMBER: _ClassVar[int]
    NEXT_STATE_FIELD_NUMBER: _ClassVar[int]
    NEXT_STATE_VECTOR_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATE_VECTOR_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    holding_time: bytes
    lane: bytes
    next_state: bytes
    next_state_vector: bytes
    observation: bytes
    probability: bytes
    reward: bytes
    state: bytes
    state_vector: bytes
    terminated: bytes
    truncated: bytes
    def __init__(self, state: _Optional[bytes] = ..., action: _Optional[bytes] = ..., reward: _Optional[bytes] = ..., next_state: _Optional[bytes] = ..., terminated: _Optional[bytes] = ..., truncated: _Optional[bytes] = ..., lane: _Optional[bytes] = ..., probability: _Optional[bytes] = ..., state_vector: _Optional[bytes] = ..., next_state_vector: _Optional[bytes] = ..., observation: _Optional[bytes] = ..., holding_time: _Optional[bytes] = ...) -> None: ...

class Update(_message.Message):
    __slots__ = ["value", "variable"]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    VARIABLE_FIELD_NUMBER: _ClassVar[int]
    value: int
    variable: int
    def __init__(self, variable: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...

class UpdateBeliefsRequest(_message.Message):
    __slots__ = ["action", "belief", "model", "observation"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    BELIEF_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    belief: bytes
    model: str
    observation: bytes
    def __init__(self, model: _Optional[str] = ..., belief: _Optional[bytes] = ..., action: _Optional[bytes] = ..., observation: _Optional[bytes] = ...) -> None: ...

class UpdateBeliefsResponse(_message.Message):
    __slots__ = ["belief", "probability"]
    BELIEF_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    belief: bytes
    probability: bytes
    def __init__(self, belief: _Optional[bytes] = ..., probability: _Optional[bytes] = ...) -> None: ...

class Valuations(_message.Message):
    __slots__ = ["keys", "stride", "variables", "word"]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    WORD_FIELD_NUMBER: _ClassVar[int]
    keys: bytes
    stride: _containers.RepeatedScalarFieldContainer[int]
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    word: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., word: _Optional[_Iterable[int]] = ..., stride: _Optional[_Iterable[int]] = ..., keys: _Optional[bytes] = ...) -> None: ...

class Variable(_message.Message):
    __slots__ = ["labels", "low", "name", "size", "values"]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.RepeatedScalarFieldContainer[str]
    low: int
    name: str
    size: int
    values: bytes
    def __init__(self, name: _Optional[str] = ..., low: _Optional[int] = ..., size: _Optional[int] = ..., values: _Optional[bytes] = ..., labels: _Optional[_Iterable[str]] = ...) -> None: ...

class Vectors(_message.Message):
    __slots__ = ["action", "stage", "states", "values"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    stage: bytes
    states: int
    values: bytes
    def __init__(self, states: _Optional[int] = ..., values: _Optional[bytes] = ..., action: _Optional[bytes] = ..., stage: _Optional[bytes] = ...) -> None: ...

class Weights(_message.Message):
    __slots__ = ["features", "thin", "values"]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    THIN_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    features: int
    thin: bytes
    values: bytes
    def __init__(self, values: _Optional[bytes] = ..., features: _Optional[int] = ..., thin: _Optional[bytes] = ...) -> None: ...

class Operation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class StopReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
