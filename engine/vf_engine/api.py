"""The names of `import vf_engine as vf`."""

from importlib import import_module
from typing import TYPE_CHECKING

from vf_engine.errors import (
    EnvError,
    HarnessError,
    InputError,
    ProviderError,
    RolloutError,
    SandboxError,
    TaskError,
    ToolsetError,
)
from vf_engine.events.records import Error, Reward, Usage
from vf_engine.run.authoring.answers import extract_boxed_answer
from vf_engine.run.authoring.episode import Episode
from vf_engine.run.authoring.hooks import metric, reward, stop, tool
from vf_engine.run.authoring.messages import (
    AssistantMessage,
    ContentPart,
    ImageUrlContentPart,
    ImageUrlSource,
    Message,
    MessageContent,
    Messages,
    Request,
    Response,
    SystemMessage,
    TextContentPart,
    Tool,
    ToolCall,
    ToolMessage,
    UserMessage,
)
from vf_engine.run.authoring.runtime import ProgramResult, Runtime
from vf_engine.run.authoring.state import State, StateT
from vf_engine.run.authoring.task import Task
from vf_engine.run.authoring.task_data import TaskData, TaskResources, TaskTimeout
from vf_engine.run.authoring.taskset import Taskset
from vf_engine.run.authoring.toolset import Toolset
from vf_engine.run.authoring.trace import Branch, MessageNode, ModelCall, Trace
from vf_engine.run.config.agent import AgentConfig, RuntimeConfig, SubprocessConfig
from vf_engine.run.config.base import BaseConfig
from vf_engine.run.config.client import ClientConfig
from vf_engine.run.config.env import (
    DecoratedFunctionConfig,
    EnvConfig,
    RewardFunctionConfig,
    TaskConfig,
    TasksetConfig,
    ToolsetConfig,
)
from vf_engine.run.config.harness import CompactionConfig, HarnessConfig, RLMHarnessConfig
from vf_engine.run.config.retries import RetryConfig, RetryRule
from vf_engine.run.config.sampling import SamplingConfig
from vf_engine.run.config.selection import SelectConfig
from vf_engine.run.engines.choosing import load_config
from vf_engine.run.envs.base import Env
from vf_engine.run.envs.single_agent import SingleAgentEnv, SingleAgentEnvConfig
from vf_engine.run.harnesses.chat import ChatHarness
from vf_engine.run.harnesses.rlm.harness import RLMHarness
from vf_engine.run.rollout.agents import Agent, Agents, Interaction, Segment
from vf_engine.run.rollout.harness import Harness

if TYPE_CHECKING:
    from vf_engine.run.runner.run import Run
else:

    def __getattr__(name: str) -> object:
        # An env is imported in a worker, which starts sooner without the runner.
        if name != "Run":
            raise AttributeError(name)
        return import_module("vf_engine.run.runner.run").Run


# Other names that verifiers has for the same things.
EvalClientConfig = ClientConfig
Sampling = SamplingConfig
SharedToolsetConfig = ToolsetConfig

__all__ = [
    "Agent",
    "AgentConfig",
    "Agents",
    "AssistantMessage",
    "BaseConfig",
    "Branch",
    "ChatHarness",
    "ClientConfig",
    "CompactionConfig",
    "ContentPart",
    "DecoratedFunctionConfig",
    "Env",
    "EnvConfig",
    "EnvError",
    "Episode",
    "Error",
    "EvalClientConfig",
    "Harness",
    "HarnessConfig",
    "HarnessError",
    "ImageUrlContentPart",
    "ImageUrlSource",
    "InputError",
    "Interaction",
    "Message",
    "MessageContent",
    "MessageNode",
    "Messages",
    "ModelCall",
    "ProgramResult",
    "ProviderError",
    "RLMHarness",
    "RLMHarnessConfig",
    "Request",
    "Response",
    "RetryConfig",
    "RetryRule",
    "Reward",
    "RewardFunctionConfig",
    "RolloutError",
    "Run",
    "Runtime",
    "RuntimeConfig",
    "Sampling",
    "SamplingConfig",
    "SandboxError",
    "Segment",
    "SelectConfig",
    "SharedToolsetConfig",
    "SingleAgentEnv",
    "SingleAgentEnvConfig",
    "State",
    "StateT",
    "SubprocessConfig",
    "SystemMessage",
    "Task",
    "TaskConfig",
    "TaskData",
    "TaskError",
    "TaskResources",
    "TaskTimeout",
    "Taskset",
    "TasksetConfig",
    "TextContentPart",
    "Tool",
    "ToolCall",
    "ToolMessage",
    "Toolset",
    "ToolsetConfig",
    "ToolsetError",
    "Trace",
    "Usage",
    "UserMessage",
    "extract_boxed_answer",
    "load_config",
    "metric",
    "reward",
    "stop",
    "tool",
]
