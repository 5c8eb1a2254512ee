//! Lowers the vector instructions with which compilers fill an array of pointers.

use yaxpeax_arm::armv8::a64::{Opcode, Operand as Arm, SIMDSizeCode, SizeCode};

use super::lower::{Emitter, SOURCE, general, lane};
use crate::analysis::launch::machine::{Arithmetic, Op, Operand};

impl Emitter<'_> {
    /// `None` for an instruction whose lanes are not followed.
    pub(super) fn vector_instruction(&mut self) -> Option<()> {
        use SIMDSizeCode::{D, Q};
        let [first, second, third, _] = self.instruction.operands;
        match (self.instruction.opcode, first, second, third) {
            (Opcode::FMOV, Arm::SIMDRegister(D, to), ..) => {
                let from = self.eight_bytes(second)?;
                self.ops.extend([Op::copy(lane(to, 0), from), Op::copy(lane(to, 1), Operand::Constant(0))]);
            }
            (Opcode::FMOV | Opcode::UMOV, Arm::Register(SizeCode::X, _), ..) => {
                let from = self.eight_bytes(second)?;
                self.ops.push(Op::copy(general(first)?.0, from));
            }
            (Opcode::INS | Opcode::FMOV, Arm::SIMDRegisterElementsLane(_, to, D, index), ..) => {
                let from = self.eight_bytes(second)?;
                self.ops.push(Op::copy(lane(to, index % 2), from));
            }
            (Opcode::DUP, Arm::SIMDRegisterElements(Q, to, D), ..) => {
                let from = self.eight_bytes(second)?;
                self.ops.extend([Op::copy(lane(to, 0), from), Op::copy(lane(to, 1), lane(to, 0))]);
            }
            (
                opcode,
                Arm::SIMDRegisterElements(Q, to, element),
                Arm::SIMDRegisterElements(Q, left, _),
                Arm::SIMDRegisterElements(Q, right, _),
            ) => match (opcode, element) {
                // This is how a move between vectors is encoded.
                (Opcode::ORR, _) if left == right => {
                    self.ops.extend([0, 1].map(|index| Op::copy(lane(to, index), lane(left, index))));
                }
                (Opcode::ADD, D) => {
                    for index in 0..2 {
                        let (left, right) = (lane(left, index).into(), lane(right, index).into());
                        self.ops.push(Op::Compute { to: lane(to, index), how: Arithmetic::Add, left, right, width: 8 });
                    }
                }
                (Opcode::ZIP1 | Opcode::UZP1, D) => self.ops.extend([
                    Op::copy(SOURCE, lane(right, 0)),
                    Op::copy(lane(to, 0), lane(left, 0)),
                    Op::copy(lane(to, 1), SOURCE),
                ]),
                _ => return None,
            },
            _ => return None,
        }
        Some(())
    }

    fn eight_bytes(&mut self, operand: Arm) -> Option<Operand> {
        match operand {
            Arm::Register(SizeCode::X, _) => self.read(operand),
            Arm::SIMDRegister(SIMDSizeCode::D, from) => Some(lane(from, 0).into()),
            Arm::SIMDRegisterElementsLane(_, from, SIMDSizeCode::D, index) => Some(lane(from, index % 2).into()),
            _ => None,
        }
    }
}
